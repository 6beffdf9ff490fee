"""Runs inside a Blender window and acts as a user would, with simulated events. Started by tests/sidebar.py.

A scenario is a generator: it yields the seconds to wait, and returns what it observed.
"""

import json
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

import addon_utils
import bpy

EXTENSION = "bl_ext.user_default.gi_baker"
PLAN = json.loads(sys.argv[-1])
SCRATCH = Path(PLAN["notes"]).parent
state = sys.modules[f"{EXTENSION}.operators.state"]
output = sys.modules[f"{EXTENSION}.operators.output"]


def window():
    return bpy.context.window_manager.windows[0]


def viewport():
    return max((area for area in window().screen.areas if area.type == "VIEW_3D"), key=lambda area: area.width)


def region(kind):
    return next(region for region in viewport().regions if region.type == kind)


def in_viewport():
    return bpy.context.temp_override(window=window(), area=viewport(), region=region("WINDOW"))


def workers():
    return [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]


def running():
    return [operator.bl_idname for operator in window().modal_operators]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield 0.02


def press(key, x, y, **modifiers):
    window().event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
    yield 0.15
    for value in ("PRESS", "RELEASE"):
        window().event_simulate(key, value, x=x, y=y, **modifiers)
        yield 0.05


def type_key(key, **modifiers):
    view = region("WINDOW")
    yield from press(key, view.x + view.width // 3, view.y + view.height // 2, **modifiers)


def click(button):
    """Python cannot ask where a button is, but these are at the top of the panel."""
    across, down = {"Bake": (0.3, 52), "Check": (0.75, 52), "Cancel": (0.5, 102)}[button]
    sidebar = region("UI")
    y = sidebar.y + sidebar.height - round(down * bpy.context.preferences.system.ui_scale)
    yield from press("LEFTMOUSE", sidebar.x + round(across * sidebar.width), y)


def screenshot(name):
    """Blender's own is black under Xvfb, which keeps its screen in a file."""
    if PLAN["screenshots"]:
        yield 1.0
        shutil.copyfile(SCRATCH / "Xvfb_screen0", Path(PLAN["screenshots"], f"{name}.xwd"))


def open_tab():
    yield 0.5
    viewport().spaces.active.show_region_ui = True
    yield from until(lambda: region("UI").active_panel_category not in ("", "UNSUPPORTED"))
    region("UI").active_panel_category = "GI"
    region("UI").tag_redraw()
    if PLAN["out"]:
        bpy.context.scene.gi_baker.output = PLAN["out"]
    yield 0.5


def file_state():
    active = bpy.context.view_layer.objects.active
    return {"dirty": bpy.data.is_dirty, "path": bpy.data.filepath, "mode": active and active.mode}


def start_long_bake():
    settings = bpy.context.scene.gi_baker.bake
    settings.use_samples, settings.samples = True, 65536
    yield from click("Bake")
    yield from until(lambda: state.task, 10)
    assert len(workers()) == 1


def bake():
    before, began = file_state(), time.monotonic()
    yield from click("Bake")
    yield from until(lambda: state.task or state.outcome(bpy.context.scene).error, 10)
    seen, stall, pictured = {}, 0, False
    while state.task:
        status = state.task.job.status
        seen[status.stage] = str(status)
        if status.seconds_left and not pictured:
            pictured = True
            yield from screenshot("baking")
        asleep = time.monotonic()
        yield 0.05
        stall = max(stall, time.monotonic() - asleep)
    seconds = time.monotonic() - began
    yield 0.3
    yield from screenshot("baked")
    result = output.last_bake(bpy.context.scene)
    return {
        "error": state.outcome(bpy.context.scene).error,
        "seconds": seconds,
        "longest_stall": stall,
        "progress": list(seen.values()),
        "folder": result and str(result.folder),
        "stats": result and result.stats,
        "warnings": result and result.findings["warnings"],
        "before": before,
        "after": file_state(),
    }


def check_in_edit_mode():
    """Entering Edit Mode by key also leaves the file with unsaved changes."""
    yield from type_key("TAB")
    yield from until(lambda: bpy.data.is_dirty)
    before = file_state()
    yield from click("Check")
    yield from until(lambda: state.task, 10)
    yield from until(lambda: not state.task)
    yield from screenshot("checked")
    after = file_state()
    yield from type_key("TAB")
    return {"before": before, "after": after, "report": state.outcome(bpy.context.scene).report}


def escape():
    yield from start_long_bake()
    yield from until(lambda: state.task.job.status.seconds_left, 600)
    yield from type_key("G")
    grabbing = running()
    yield from type_key("ESC")
    yield 0.3
    survivors = running()
    began = time.monotonic()
    window().event_simulate("ESC", "PRESS")
    window().event_simulate("ESC", "RELEASE")
    yield from until(lambda: not workers() and not running(), 10)
    return {"seconds": time.monotonic() - began, "grabbing": grabbing, "survivors": survivors}


def undo_while_baking():
    """Leaves the bake running."""
    yield from start_long_bake()
    with in_viewport():
        bpy.ops.gi.unwrap("EXEC_DEFAULT", True)
    unwrapped = bpy.context.object.data.uv_layers.keys()
    yield from type_key("Z", ctrl=True)
    yield 0.3
    return {"unwrapped": unwrapped, "undone": bpy.context.object.data.uv_layers.keys(), "running": running()}


def cancel_button():
    """Of a running bake, after a second click on Bake, which must do nothing."""
    yield from click("Bake")
    assert len(workers()) == 1
    began = time.monotonic()
    yield from click("Cancel")
    yield from until(lambda: not workers() and not running(), 10)
    return {"seconds": time.monotonic() - began}


def open_lightmap():
    with in_viewport():
        bpy.ops.gi.open_lightmap()
    yield 0.5
    yield from screenshot("lightmap")
    editor = bpy.context.window_manager.windows[-1]
    image = editor.screen.areas[0].spaces.active.image
    seen = {"image": image.name, "size": list(image.size)}
    with in_viewport():
        bpy.ops.wm.save_as_mainfile(filepath=str(SCRATCH / "saved.blend"), copy=True)
    with bpy.data.libraries.load(str(SCRATCH / "saved.blend")) as (saved, _):
        seen["saved_images"] = list(saved.images)
    # A bake belongs to the window that started it.
    with bpy.context.temp_override(window=editor):
        bpy.ops.gi.bake("INVOKE_DEFAULT")
        assert workers()
        bpy.ops.wm.window_close()
    yield 0.3
    return seen | {"workers_after_closing": workers()}


def every_panel():
    """Draws the panels that start closed."""
    panels = sys.modules[f"{EXTENSION}.panels"]
    panels.unregister()
    for cls in panels._CLASSES:
        cls.bl_options, cls.bl_idname = set(), f"{cls.__name__}_open"
        if cls.__name__ != "GI_PT_main":
            cls.bl_parent_id = "GI_PT_main_open"
    panels.register()
    for obj in sorted(bpy.context.view_layer.objects, key=lambda obj: obj.type):
        bpy.context.view_layer.objects.active = obj
        region("UI").tag_redraw()
        yield 0.1
    yield from screenshot("panels")
    return [cls.__name__ for cls in panels._CLASSES if not hasattr(cls, "poll") or cls.poll(bpy.context)]


def load_file():
    yield from start_long_bake()
    with in_viewport():
        bpy.ops.wm.revert_mainfile()
    yield from open_tab()
    return {"workers": workers(), "running": running(), "shown": bool(output.last_bake(bpy.context.scene))}


def disable():
    yield from start_long_bake()
    addon_utils.disable(EXTENSION, default_set=False)
    yield 0.5
    left = {"workers": workers(), "running": running()}
    addon_utils.enable(EXTENSION)
    yield from open_tab()
    return left


def quit_while_baking():
    yield from start_long_bake()
    return {"workers": workers()}


def play():
    yield from open_tab()
    notes = {}
    for name in PLAN["scenarios"]:
        notes[name] = yield from globals()[name]()
    Path(PLAN["notes"]).write_text(json.dumps(notes))
    bpy.context.preferences.view.use_save_prompt = False
    bpy.context.preferences.use_preferences_save = False
    with in_viewport():
        bpy.ops.wm.quit_blender()


def tick(steps=play()):  # noqa: B008
    try:
        return next(steps, None)
    except Exception:
        traceback.print_exc()
        shutil.copyfile(SCRATCH / "Xvfb_screen0", Path(PLAN["screenshots"] or SCRATCH, "failure.xwd"))
        os._exit(1)


bpy.app.timers.register(tick, persistent=True)
