"""The live worker: load the copy once, then answer edits until the artist's Blender ends it."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import bpy
import numpy as np

from ..jobs.live import BAKE, INBOX
from ..jobs.request import Request
from ..live.refining import Update
from ..live.relighting import Relighter
from ..progress import Progress
from .main import load


def run(request: Request, send: Callable[..., None]) -> NoReturn:
    folder, progress = Path(request.scene).parent, Progress(lambda step: send(step=asdict(step)))
    plan = load(request, progress)
    relighter = Relighter(bpy.context.scene, plan, folder / BAKE, progress)
    send(sizes=relighter.sizes)
    work: Iterator[Update] = iter(())
    heard, told, numbers = 0, 0, count()
    for messages in _inbox(folder / INBOX):
        if messages:
            relighter.hear(reduce(_merged, messages))
            heard, work = heard + len(messages), relighter.work()
            if relighter.editor.outdated:
                send(outdated=True)
        if update := next(work, None):
            if update.light:
                number = next(numbers)
                np.savez(folder / f"light{number}.npz", pixels=update.light[0], values=update.light[1])
                send(light=number)
            send(answered=heard, stage=update.stage, fraction=float(update.fraction), finished=False)
        elif told < heard:
            told = heard
            send(answered=heard, stage="Converged", fraction=1.0, finished=True)
        else:
            time.sleep(0.02)
    raise AssertionError("the inbox never ends")


def _merged(old: Any, new: Any) -> Any:
    """Of a drag, only the last place counts."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _inbox(path: Path) -> Iterator[list[dict[str, Any]]]:
    """At each turn, the messages that have come since the last."""
    unread = b""
    path.touch()
    with path.open("rb", buffering=0) as file:
        while True:
            *lines, unread = (unread + file.read()).split(b"\n")
            yield [json.loads(line) for line in lines]
