"""What a product of a bake says of itself, and what it does."""

from abc import ABC, abstractmethod

from ...store.records import Manifest
from ...transport.tracer import Tracer
from ..context import BakeContext
from ..plan import Plan


class Product(ABC):
    def __init__(self, context: BakeContext) -> None:
        """The scene is still as the artist made it. By the time of `bake`, its materials and lamps are rewritten."""
        self.context, self.plan = context, context.plan

    @staticmethod
    @abstractmethod
    def files(plan: Plan) -> list[str]:
        """Those that it will write, so that one in the way is refused before anything is traced."""

    @staticmethod
    @abstractmethod
    def disk_bytes(plan: Plan) -> int:
        """A generous guess, for the cache to leave room."""

    def seconds(self, tracer: Tracer) -> float:
        """A guess at the costs of its progress steps."""
        return 0.0

    @abstractmethod
    def bake(self, tracer: Tracer, manifest: Manifest) -> Manifest:
        """Write its files through `context.out`, and return the manifest with its records."""
