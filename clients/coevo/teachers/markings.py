"""What NEAT's genomes have in common: genes by historical marking."""

from typing import Any, Generic, Self, TypeVar

AnyGene = TypeVar("AnyGene", bound=tuple[Any, ...])


class Genome(Generic[AnyGene]):
    """neat-python makes a genome from its key, and sets its `fitness`."""

    def __init__(self, key: int) -> None:
        self.key = key
        self.genes: dict[int, AnyGene] = {}
        self.fitness: float | None = None

    def configure_crossover(self, first: Self, second: Self, config: Any) -> None:
        """Genes with one marking come from either parent, and the others from the fitter."""
        fitter, other = sorted(
            (first, second), key=lambda parent: (parent.fitness or 0, parent.key), reverse=True
        )
        for marking, gene in fitter.genes.items():
            self.genes[marking] = config.random.choice([gene, other.genes.get(marking, gene)])

    def save(self) -> list[Any]:
        return [[marking, *gene] for marking, gene in self.genes.items()]
