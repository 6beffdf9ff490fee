"""Scenarios for benchmarks/window.py. See driver.py."""

import sys
import time
import tracemalloc

import bpy
import numpy as np
from driver import SCRATCH, in_viewport, module, region, session
from probe_window import editor, look, run


def timed(work):
    began = time.perf_counter()
    with in_viewport():
        work()
    return time.perf_counter() - began


def bake():
    """The camera looks away, so that drawing the level without a GPU does not count as blocking."""
    bpy.context.scene.gi_baker.bake.quality = "draft"
    yield from look((0, 0, 500), (0, 0, 501))
    saving = timed(lambda: bpy.ops.wm.save_as_mainfile(filepath=str(SCRATCH / "a.blend"), copy=True, compress=False))
    starting, pauses = timed(lambda: bpy.ops.gi.bake("INVOKE_DEFAULT")), []
    after = 50
    while after := after - (not session().jobs.running):
        began = time.perf_counter()
        yield 0.01
        pauses.append(time.perf_counter() - began)
    assert not session().jobs.outcome(bpy.context.scene).error
    return {"Saving a copy": saving, "The click, with that copy": starting, "Longest pause after it": max(pauses)}


def probes():
    yield from run(bpy.ops.gi.add_volume)
    saved, rows = bpy.context.object.gi_baker.probes, []
    bpy.context.window_manager.gi_probes.show = saved.use_resolution = True
    yield from look((0, -40, 20), (0, 0, 0))
    view = region("WINDOW")
    turn = np.linspace(0, 2 * np.pi, 200)
    lasso = np.column_stack([np.cos(turn), np.sin(turn)]) * view.height / 4 + np.array([view.width, view.height]) / 2
    picking = module("gi_addon.viewport.probes.picking")
    for resolution in ((10, 5, 4), (100, 50, 40)):
        saved.resolution = resolution
        bpy.context.object.update_tag()
        yield from look((0, -40, 20), (0, 0, 0))
        row = {"Probes": len(editor().sets[0].positions)}
        row["Click, s"] = timed(lambda: picking.select_at(editor(), bpy.context, lasso.mean(axis=0), 0, 0.12, "SET"))
        row["Lasso, s"] = timed(lambda: picking.select_within(editor(), view, lasso, 0, "SET"))
        shapes = module("operators.probe_select").SHAPES
        row["Slowest reshape, s"] = max(timed(lambda shape=shape: editor().reshape(shape)) for shape in shapes)
        yield from look((0, -40, 20), (0, 0, 0))
        rows.append(row | (yield from redraw_cost()))
    return rows


def redraw_cost():
    calls, cost, draw = [], {}, session().probes.draw

    def counted(context):
        calls.clear()
        tracemalloc.start()
        sys.setprofile(lambda *_: calls.append(None))
        draw(context)
        sys.setprofile(None)
        cost.update(
            {"Python events in a redraw": len(calls), "KiB allocated in it": tracemalloc.get_traced_memory()[1] >> 10}
        )
        tracemalloc.stop()

    session().probes.draw = counted
    yield from look((1, -40, 20), (0, 0, 0))
    session().probes.draw = draw
    return cost
