"""Error against time, beside Blender's own bakes: `python -m benchmarks.equal_error [sponza] [race_track]`.

The converged bakes are kept in out/benchmarks. With --references, only those are made, on a GPU if there is one.
"""

import sys
from pathlib import Path

import bpy
import numpy as np

from gi_addon.geometry.arrays import Array, luminance
from gi_addon.jobs.plan import Plan, make_plan
from gi_addon.jobs.progress import Progress
from gi_addon.scene import properties
from gi_addon.settings.loading import resolve
from gi_addon.store.exr import read_exr

from .common import OUT, scene_path, stages, table, timed_bake
from .joined import Rebuilt, denoised, preparing

DENSITIES = {"sponza": 5, "race_track": 2}
OURS, THEIRS, CONVERGED = (16, 64, 256), (16, 64, 256), 8192
JOINED, DENOISED = "Joined", "Joined and denoised"


def settings(name: str, samples: int, **more: object) -> dict[str, object]:
    lightmaps = {"texels_per_meter": DENSITIES[name], "atlas_size": 4096}
    return {"bake": {"samples": samples, "bounces": 4, "device": "cpu"}, "lightmaps": lightmaps} | more


def planned(name: str) -> Plan:
    bpy.ops.wm.open_mainfile(filepath=str(scene_path(name)))
    return make_plan(bpy.context.scene, bpy.context.view_layer, resolve([settings(name, 1)]), Progress(lambda _: None))


def ours(name: str, chosen: dict[str, object]) -> tuple[Array, Array, float, str]:
    """The lightmap, its repaired texels, the seconds, and the stages."""
    manifest, seconds = timed_bake(scene_path(name), name, chosen)
    atlas = manifest["atlases"][0]
    light = read_exr(OUT / name / atlas["layers"]["irradiance"], ("R", "G", "B"))
    return light, read_exr(OUT / name / atlas["repaired"], ("Y",))[..., 0] > 0, seconds, stages(manifest)


def references(name: str, joined: Rebuilt) -> dict[str, Array]:
    """Each side has its own, so that neither is blamed for sampling a texel elsewhere than the other."""
    path = OUT / f"{name}_converged.npz"
    if not path.exists():
        raw = {"bake.seed": 1, "bake.device": "auto", "lightmaps.denoise": "none"}
        light, repaired, _, _ = ours(name, settings(name, CONVERGED, **raw))
        texels = (joined.bake(1, margin=0)[0][..., 3] > 0) & ~repaired
        theirs = joined.bake(CONVERGED, 1, "auto")[0]
        np.savez_compressed(
            path, texels=texels, ours=luminance(light)[texels], theirs=luminance(theirs[..., :3])[texels]
        )
    return dict(np.load(path))


def error(pixels: Array, converged: dict[str, Array], side: str) -> float:
    """Relative RMS of luminance. Below a tenth of the mean, which shows as dark, it is relative to that tenth."""
    found, wanted = luminance(pixels[..., :3])[converged["texels"]], converged[side]
    return float(np.sqrt(np.mean((found - wanted) ** 2 / (wanted**2 + (0.1 * wanted.mean()) ** 2))))


def time_to(wanted: float, runs: list[tuple[float, float]], fixed: float) -> tuple[float, bool]:
    """Seconds for (seconds, error) runs to reach an error, and whether that is beyond them.

    Beyond them the error is taken to fall with the root of the paths, which flatters a denoised bake.
    """
    work, errors = np.log(np.array(runs) - (fixed, 0)).T
    if np.log(wanted) < errors[-1]:
        return fixed + float(np.exp(work[-1] + 2 * (errors[-1] - np.log(wanted)))), True
    return fixed + float(np.exp(np.interp(-np.log(wanted), -errors, work))), np.log(wanted) > errors[0]


def compare(name: str) -> dict[str, list[tuple[float, float]]]:
    fixed, curves, rows = preparing(scene_path(name), join=True), {JOINED: [], DENOISED: [], "GI Baker": []}, []
    joined = Rebuilt(plan := planned(name), join=True)
    converged = references(name, joined)
    for samples in THEIRS:
        pixels, seconds = joined.bake(samples)
        clean, filtering = denoised(pixels)
        curves[JOINED].append((fixed + seconds, error(pixels, converged, "theirs")))
        curves[DENOISED].append((fixed + seconds + filtering, error(clean, converged, "theirs")))
        told = f"open, join and unwrap {fixed:.1f}, trace {seconds:.1f}"
        rows += [(JOINED, samples, *curves[JOINED][-1], told)]
        rows += [(DENOISED, samples, *curves[DENOISED][-1], f"{told}, denoise {filtering:.1f}")]
    if len(plan.layout.placements) > 1:
        apart = preparing(scene_path(name), join=False)
        pixels, seconds = Rebuilt(planned(name), join=False).bake(THEIRS[0])
        # Its materials may vary by object, which a joined mesh's cannot; its noise is the joined bake's.
        curves["Object by object"] = [(apart + seconds, curves[JOINED][0][1])]
        told = f"open and unwrap {apart:.1f}, trace {seconds:.1f}"
        rows.append(("Object by object", THEIRS[0], *curves["Object by object"][0], told))
    ratios = []
    for samples in OURS:
        light, _, seconds, told = ours(name, settings(name, samples))
        curves["GI Baker"].append((seconds, reached := error(light, converged, "ours")))
        rows.append(("GI Baker", samples, seconds, reached, told))
        others = [time_to(reached, curves[side], fixed) for side in (JOINED, DENOISED)]
        ratios.append((samples, reached, *(f"{'~' * beyond}{time / seconds:.2g}" for time, beyond in others)))
    title = f"{name}, {int(converged['texels'].sum()):,} texels"
    table(title, ("", "Paths", "Seconds", "Error", "Stages, s"), sorted(rows))
    table(f"{name}: times as fast at equal error; ~ is extrapolated", ("Paths", "Error", JOINED, DENOISED), ratios)
    return curves


def plot(results: dict[str, dict[str, list[tuple[float, float]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5 * len(results), 3.8), layout="constrained")
    for axes, (name, curves) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for label, runs in curves.items():
            axes.loglog(*zip(*runs, strict=True), "o-", label=label)
        axes.set(title=name.replace("_", " ").title(), xlabel="Whole process, s", ylabel="Relative RMS error")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
        axes.grid(which="both", alpha=0.25)
        axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    properties.register()
    OUT.mkdir(parents=True, exist_ok=True)
    names = [name for name in DENSITIES if name in sys.argv] or list(DENSITIES)
    if "--references" in sys.argv:
        for name in names:
            references(name, Rebuilt(planned(name), join=True))
    else:
        plot({name: compare(name) for name in names}, OUT / "equal_error.png")


if __name__ == "__main__":
    main()
