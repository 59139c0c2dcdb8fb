"""torch, which is an extra, and the way that small networks run on it."""

from collections.abc import Iterator
from contextlib import contextmanager

from coevo.core.errors import missing_extra

try:
    import torch
except ImportError as error:
    raise missing_extra("the CNN, the GAN or PPO's autograd", "torch") from error

__all__ = ["one_thread", "torch"]


@contextmanager
def one_thread() -> Iterator[None]:
    """Tensors this small are slower on more threads, and their sums would depend on the count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
