"""What the command line does, as functions. Each bake and export runs in a worker process of its own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .errors import BakeError
from .jobs.exporting import ExportJob, after_bake
from .jobs.process import Job, RelightJob
from .jobs.request import Request, require_scene_file
from .jobs.sequence import BakeJob
from .progress import Status
from .settings.export import WITH_VARIANTS
from .settings.loading import read_config, resolve
from .store.folder import variant_name

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def bake(
    scene: PathLike,
    out: PathLike,
    settings: Overrides = (),
    *,
    config: PathLike | None = None,
    allow_scripts: bool = False,
    progress: Callable[[Status], Any] | None = None,
    variant: str | None = None,
    only: Sequence[str] = (),
) -> dict[str, Any]:
    """Bake a scene file into the folder `out`, and return the manifest.

    `settings` has nested or dotted keys, as in `{"bake.quality": "draft"}`, or is a list of such
    mappings, and overrides `config`, a TOML file. `progress` is called several times a second; an
    exception from it cancels the bake. Raises `InputError` for bad input, and otherwise `BakeError`.
    With `export.targets`, the manifest that is returned also has each one's report under "exports".

    Each variant is baked after the scene, unless `variant` names the one to bake; "" is the scene alone.
    `only` names the objects, volumes and clouds to trace; the rest keep the light that `out` has for them.
    """
    request = replace(
        _request(scene, settings, config, allow_scripts), only=[only] if isinstance(only, str) else [*only]
    )
    with BakeJob(lambda _: request, Path(out), Path(scene), variant) as baking:
        manifest = baking.wait(progress)
    own = Path(out, variant_name(variant) if variant else "")
    try:
        if destinations := after_bake(manifest, own / "export"):
            with ExportJob(own, destinations) as job:
                manifest["exports"] = job.wait(progress)
        # The scene's own exports may carry this variant's old light.
        carriers = {
            target: Path(out, "export", target) for target in destinations if variant and target in WITH_VARIANTS
        }
        if carriers := {target: path for target, path in carriers.items() if path.is_dir()}:
            with ExportJob(Path(out), carriers) as job:
                job.wait(progress)
    except BakeError as error:
        error.args = (f"{error} (the bake itself is finished)",)
        raise
    return manifest


def check(
    scene: PathLike,
    settings: Overrides = (),
    *,
    config: PathLike | None = None,
    allow_scripts: bool = False,
    progress: Callable[[Status], Any] | None = None,
) -> dict[str, Any]:
    """The warnings, atlases and memory that `bake` would have, without tracing light."""
    request = _request(scene, settings, config, allow_scripts)
    with Job(lambda _: request, None) as job:
        return job.wait(progress)


def export(
    folder: PathLike,
    out: PathLike,
    target: str = "generic",
    settings: Overrides = (),
    *,
    config: PathLike | None = None,
    progress: Callable[[Status], Any] | None = None,
) -> dict[str, Any]:
    """Pack the bake in `folder` for a target into `out`, and return the report of sizes, error and clipping.

    `settings` and `config` override the `[export]` settings that the bake was made with.
    """
    with ExportJob(Path(folder), {target: Path(out)}, _overrides(settings, config)) as job:
        return job.wait(progress)[target]


def relight(
    folder: PathLike,
    atmosphere: PathLike,
    out: PathLike,
    settings: Overrides = (),
    *,
    config: PathLike | None = None,
    allow_scripts: bool = False,
    progress: Callable[[Status], Any] | None = None,
) -> dict[str, Any]:
    """Copy a bake to `out`, with its transfer volumes lit by a scene file's world and suns. Returns the manifest.

    `settings` and `config` say how that file is read: its `[[lamps]]`, and `bake.gltf_lights`.
    """
    from .store.relighting import relightable

    relightable(Path(folder))
    request = replace(_request(atmosphere, settings, config, allow_scripts), bake=str(Path(folder).absolute()))
    with RelightJob(lambda _: request, Path(out), Path(atmosphere)) as job:
        return job.wait(progress)


def sample(folder: PathLike, queries: Sequence[Mapping[str, Any]]) -> list[list[float]]:
    """Decode a bake at the queried points, as a shader would."""
    # Imported here so that the package, and a mistyped command, do not wait for SciPy.
    from .decode.decoder import Bake
    from .decode.queries import parse_queries

    parsed = parse_queries(queries)
    return Bake(Path(folder)).sample(parsed)


def _overrides(settings: Overrides, config: PathLike | None) -> list[dict[str, Any]]:
    overrides = [] if config is None else [read_config(Path(config))]
    overrides += [dict(settings)] if isinstance(settings, Mapping) else map(dict, settings)
    resolve(overrides)
    return overrides


def _request(scene: PathLike, settings: Overrides, config: PathLike | None, allow_scripts: bool) -> Request:
    overrides = _overrides(settings, config)
    require_scene_file(Path(scene))
    return Request(str(Path(scene).absolute()), overrides, allow_scripts)
