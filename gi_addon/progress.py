"""Progress, as the worker reports it and as a front end shows it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    """Where a bake is. `seconds_left` is None until there is a pace to go by."""

    stage: str
    fraction: float
    seconds_left: float | None

    def __str__(self) -> str:
        text = f"{self.stage} {self.fraction:.0%}"
        if self.seconds_left is None:
            return text
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return f"{text}, {minutes}:{seconds:02} left"


@dataclass(frozen=True)
class Step:
    """A step that has just begun. Cycles is silent during one, so the reader extrapolates."""

    stage: str = "Starting"
    start: float = 0.0
    end: float = 0.0
    pace: float = 0.0  # of the whole, per second

    def after(self, seconds: float) -> Status:
        fraction = min(self.start + self.pace * seconds, self.end)
        return Status(self.stage, fraction, (1 - fraction) / self.pace if self.pace else None)


class Progress:
    """The worker's side: times each stage, and turns expected costs into fractions."""

    def __init__(self, send: Callable[[Step], object]) -> None:
        self._send = send
        self._began = self._paced_since = time.monotonic()
        self._done = self._paced_from = 0.0
        self._per_cost = 0.0
        self._seconds: dict[str, float] = defaultdict(float)

    def expect(self, cost: float) -> None:
        """The steps from here on will cost this much in all."""
        self._paced_since, self._paced_from = time.monotonic(), self._done
        self._per_cost = (1 - self._done) / max(cost, 1e-9)

    def mark(self, stage: str, fraction: float) -> None:
        """Report a point in the planning, whose length cannot be foreseen."""
        self._done = fraction
        self._send(Step(stage, fraction, fraction))

    @contextmanager
    def step(self, stage: str, timer: str, cost: float = 0) -> Iterator[None]:
        with self.timing(timer):
            end = self._begin(stage, cost)
            yield
        self._done = max(self._done, end)

    def advance(self, stage: str, cost: float) -> None:
        """Report work that was done elsewhere."""
        self._done = min(self._done + cost * self._per_cost, 1)
        self._begin(stage, 0)

    def skip(self, cost: float) -> None:
        """Work that turns out to be needless, and so tells nothing of the pace."""
        self._done, self._paced_from = (
            min(value + cost * self._per_cost, 1) for value in (self._done, self._paced_from)
        )

    @contextmanager
    def timing(self, timer: str) -> Iterator[None]:
        timed, began = sum(self._seconds.values()), time.monotonic()
        yield
        # A step within this one has its own timer.
        own = time.monotonic() - began - (sum(self._seconds.values()) - timed)
        self._seconds[timer] += own

    def _begin(self, stage: str, cost: float) -> float:
        start, began = self._done, time.monotonic()
        end = min(start + cost * self._per_cost, 1)
        # Costs are guessed in seconds; the guess counts as one second's worth of evidence.
        pace = (start - self._paced_from + self._per_cost) / (began - self._paced_since + 1)
        self._send(Step(stage, start, end, pace if self._per_cost else 0))
        return end

    @property
    def seconds(self) -> dict[str, float]:
        timers = {"total": time.monotonic() - self._began, "trace": 0.0, **self._seconds}
        return {name: round(value, 3) for name, value in timers.items()}
