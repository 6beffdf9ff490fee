"""Show baked lightmaps in the Image Editor, without making them part of the file."""

from pathlib import Path
from typing import Any

import bpy

from . import output

_OURS = "gi_baker_lightmap"  # custom property that tells the images we loaded from the artist's


def reload(folder: Path) -> None:
    """Bring images in step with a bake that was replaced or cleared. One that the artist uses is never removed."""
    for image, path in _images(folder):
        if path.is_file():
            image.reload()
        elif _OURS in image and not image.use_fake_user and not _in_use(image):
            bpy.data.images.remove(image)


def _in_use(image: bpy.types.Image) -> bool:
    """By anything but an editor."""
    editors = bpy.types.Screen, bpy.types.WindowManager, bpy.types.WorkSpace
    return any(not isinstance(user, editors) for user in bpy.data.user_map(subset=[image])[image])


def _images(folder: Path) -> list[tuple[Any, Path]]:
    folder = folder.resolve()
    files = [image for image in bpy.data.images if image.source == "FILE" and image.filepath.endswith(".exr")]
    paths = [(image, Path(bpy.path.abspath(image.filepath, library=image.library)).resolve()) for image in files]
    return [(image, path) for image, path in paths if path.parent == folder / "lightmaps" and not image.is_dirty]


def _editor(context: bpy.types.Context) -> Any:
    """An Image Editor that is open, or else a new one in a window of its own."""
    windows = context.window_manager.windows
    for window in windows:
        for area in window.screen.areas:
            # A UV Editor or a paint canvas is in use for something else.
            if area.ui_type == "IMAGE_EDITOR" and area.spaces.active.mode == "VIEW":
                return area
    bpy.ops.wm.window_new()
    area = windows[-1].screen.areas[0]
    area.ui_type = "IMAGE_EDITOR"
    return area


class GI_OT_open_lightmap(bpy.types.Operator):
    bl_idname = "gi.open_lightmap"
    bl_label = "Open Lightmap"
    bl_description = "Show this lightmap in the Image Editor; it is not saved into the file"

    atlas: bpy.props.IntProperty(  # type: ignore[valid-type]
        name="Atlas", description="The atlas's number; vertex light comes after the last", min=0, options={"SKIP_SAVE"}
    )
    layer: bpy.props.StringProperty(  # type: ignore[valid-type]
        name="Layer", description="The baked layer to show", default="irradiance", options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake = output.last_bake(context.scene)
        path = bake.sheets[self.atlas].layers.get(self.layer) if bake and self.atlas < len(bake.sheets) else None
        if not bake or not path or not path.is_file():
            self.report({"ERROR"}, f"There is no baked {self.layer!r} layer for atlas {self.atlas}; bake again")
            return {"CANCELLED"}
        if image := next((image for image, at in _images(bake.folder) if at == path and _OURS in image), None):
            image.reload()
        else:
            image = bpy.data.images.load(str(path))
            image[_OURS] = True
            image.alpha_mode = "CHANNEL_PACKED"
        if not bpy.app.background:
            _editor(context).spaces.active.image = image
        # An editor counts as a user, which would have the image saved with the file.
        if not image.use_fake_user and not _in_use(image):
            image.user_clear()
        return {"FINISHED"}


CLASSES = (GI_OT_open_lightmap,)
