"""Where populations are scored."""

from functools import cache

from coevo.core.errors import Unavailable, check_choice, missing_extra

DEVICES = ("cpu", "cuda")


@cache
def device_name(device: str) -> str:
    """The name that results are stored under, such as "cuda:NVIDIA H100". An absent device is refused."""
    check_choice("device", device, DEVICES)
    if device == "cpu":
        return device
    from numba import config, cuda

    if config.ENABLE_CUDASIM:
        return "cuda:simulator"
    if getattr(cuda, "implementation", None) != "NVIDIA":
        raise missing_extra("the CUDA device", "cuda")
    if not cuda.is_available():
        raise Unavailable("no CUDA GPU with a working driver was found; check nvidia-smi, or use the CPU")
    name = cuda.get_current_device().name
    return f"cuda:{name.decode() if isinstance(name, bytes) else name}"
