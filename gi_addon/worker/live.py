"""The live worker: load the copy once, then answer edits until the artist's Blender ends it."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count
from pathlib import Path
from typing import NoReturn

import bpy
import numpy as np

from ..jobs.events import LiveLayout, LiveLight, LiveOutdated, LiveStatus, Send
from ..jobs.live import BAKE, INBOX, light_name
from ..jobs.tasks import LiveTask
from ..live.bake import LiveBake, Update
from ..progress import Progress
from ..util.typed_json import JsonObject
from .bake import load_plan

_IDLE_SECONDS = 0.02  # between looks at the inbox; shorter answers an edit sooner, and wakes more often


def live(task: LiveTask, ticked_gpus: Sequence[str], folder: Path, send: Send) -> NoReturn:
    progress = Progress(send)
    plan = load_plan(task.scene, ticked_gpus, progress)
    bake = LiveBake(bpy.context.scene, plan, folder / BAKE, progress)
    send(LiveLayout(tuple(bake.sizes)))
    work: Iterator[Update] = iter(())
    received, converged_at, numbers = 0, 0, count()
    for messages in _inbox(folder / INBOX):
        if messages:
            bake.receive(**reduce(_merged, messages))
            received, work = received + len(messages), bake.work()
            if bake.editor.outdated:
                send(LiveOutdated())
        if update := next(work, None):
            if update.light:
                number = next(numbers)
                np.savez(folder / light_name(number), pixels=update.light[0], values=update.light[1])
                send(LiveLight(number))
            send(LiveStatus(received, update.stage, float(update.fraction), finished=False))
        elif converged_at < received:
            converged_at = received
            send(LiveStatus(received, "Converged", 1.0, finished=True))
        else:
            time.sleep(_IDLE_SECONDS)
    raise AssertionError("the inbox never ends")


def _merged(old: JsonObject, new: JsonObject) -> JsonObject:
    """Two messages as one, in which the later values win: of a drag, only the last place counts."""
    merged = old | new
    for key in old.keys() & new.keys():
        if isinstance(before := old[key], dict) and isinstance(after := new[key], dict):
            merged[key] = _merged(before, after)
    return merged


def _inbox(path: Path) -> Iterator[list[JsonObject]]:
    """At each turn, the messages that have come since the last."""
    unread = b""
    path.touch()
    with path.open("rb", buffering=0) as file:
        while True:
            *lines, unread = (unread + file.read()).split(b"\n")
            yield [json.loads(line) for line in lines]
