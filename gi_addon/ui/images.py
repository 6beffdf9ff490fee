"""Show baked lightmaps in the Image Editor, without making them part of the file."""

from pathlib import Path

import bpy

_OURS = "gi_baker_lightmap"  # custom property that tells the images we loaded from the artist's


def reload(folder: Path) -> None:
    """Bring images in step with a bake that was replaced or cleared. One that the artist uses is never removed."""
    for image, path in _images(folder):
        if path.is_file():
            image.reload()
        elif _OURS in image and not image.use_fake_user and not _in_use(image):
            bpy.data.images.remove(image)


def show(context: bpy.types.Context, folder: Path, path: Path) -> None:
    """A lightmap of the bake in `folder`, by its resolved path."""
    if image := next((image for image, at in _images(folder) if at == path and _OURS in image), None):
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


def _in_use(image: bpy.types.Image) -> bool:
    """By anything but an editor."""
    editors = bpy.types.Screen, bpy.types.WindowManager, bpy.types.WorkSpace
    return any(not isinstance(user, editors) for user in bpy.data.user_map(subset=[image])[image])


def _images(folder: Path) -> list[tuple[bpy.types.Image, Path]]:
    folder = folder.resolve()
    files = [image for image in bpy.data.images if image.source == "FILE" and image.filepath.endswith(".exr")]
    paths = [(image, Path(bpy.path.abspath(image.filepath, library=image.library)).resolve()) for image in files]
    return [(image, path) for image, path in paths if path.parent == folder / "lightmaps" and not image.is_dirty]


def _editor(context: bpy.types.Context) -> bpy.types.Area:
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
