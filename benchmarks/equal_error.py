"""Error against time, beside Blender's own bakes: `python -m benchmarks.equal_error [sponza] [race_track]`.

The converged bakes are kept in out/benchmarks.
"""

import sys
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from gi_addon.baking.plan import Plan, make_plan
from gi_addon.baking.tracing import Tracer
from gi_addon.cycles.stage import Stage
from gi_addon.lightmaps.texels import gather
from gi_addon.progress import Progress
from gi_addon.scene import properties
from gi_addon.settings.loading import resolve
from gi_addon.store.exr import read_exr
from gi_addon.util.arrays import Array, luminance

from .common import OUT, scene_path, stages, table, timed_bake
from .joined import Rebuilt, denoised, preparing

DENSITIES = {"sponza": 8, "race_track": 3}
OURS, THEIRS, CONVERGED = (16, 64), (16, 64), 768
COLUMNS = 24
QUIET = Progress(lambda step: None)
JOINED, DENOISED = "Joined", "Joined and denoised"


def settings(name: str, samples: int) -> dict[str, object]:
    lightmaps = {"texels_per_meter": DENSITIES[name], "atlas_size": 4096}
    return {"bake": {"samples": samples, "bounces": 4, "device": "cpu"}, "lightmaps": lightmaps}


def planned(name: str, samples: int = 1) -> Plan:
    bpy.ops.wm.open_mainfile(filepath=str(scene_path(name)))
    return make_plan(bpy.context.scene, bpy.context.view_layer, resolve([settings(name, samples)]), QUIET)


def ours(name: str, samples: int) -> tuple[Array, float, str]:
    """The lightmap, the seconds and the stages.

    Stitching is timed, but its changes are no noise and the baselines make none, so the lightmap is without.
    """
    manifest, seconds = timed_bake(scene_path(name), name, settings(name, samples))
    plain, _ = timed_bake(scene_path(name), name, settings(name, samples) | {"lightmaps.stitch": False}, cached=True)
    light = read_exr(OUT / name / plain["atlases"][0]["layers"]["irradiance"], ("R", "G", "B"))
    return light, seconds, stages(manifest)


def references(name: str) -> dict[str, Array]:
    """Two converged bakes of some columns of texels, for each side.

    Each side has its own, so that neither is blamed for sampling a texel elsewhere than the other.
    """
    plan = planned(name)
    path, (width, height) = OUT / f"{name}_converged_{plan.layout.digest[:8]}.npz", plan.layout.sizes[0]
    if not path.exists():
        columns, joined = np.linspace(0, width, COLUMNS + 2).astype(int)[1:-1], Rebuilt(plan, join=True)
        theirs = np.stack([joined.columns(columns, CONVERGED, seed) for seed in (1, 2)])
        plan = planned(name, CONVERGED)
        texels, sites = gather(plan.level, plan.layout, range(1), plan.tangents)
        settled, index = plan.settle(sites), np.full((height, width), -1)
        index[texels.xy[:, 1], texels.xy[:, 0]] = np.where(settled.buried, -1, np.arange(len(sites)))
        y, x = np.nonzero((index[:, columns] >= 0) & (theirs[0, ..., 3] > 0))
        rows, stage, own = index[y, columns[x]], Stage(bpy.context.scene, plan.snapshot, plan.settings), []
        for seed in (1, 2):
            seeded = replace(plan, settings=resolve([settings(name, CONVERGED), {"bake.seed": seed}]))
            field = Tracer(seeded, stage, QUIET).field(settled.patches.take(rows), sites.instance[rows], None, False)
            own.append(field["light"])
        np.savez(path, y=y, x=columns[x], ours=luminance(np.array(own)), theirs=luminance(theirs[:, y, x, :3]))
    return dict(np.load(path))


def error(pixels: Array, converged: dict[str, Array], side: str) -> float:
    """Relative RMS of luminance. Below a tenth of the mean, which shows as dark, it is relative to that tenth.

    The product of the differences from two references has none of their own noise in its mean.
    """
    found, (first, second) = luminance(pixels[converged["y"], converged["x"], :3]), converged[side]
    wanted = (first + second) / 2
    return float(np.sqrt(np.mean((found - first) * (found - second) / (wanted**2 + (0.1 * wanted.mean()) ** 2))))


def time_to(wanted: float, runs: list[tuple[float, float]], fixed: float) -> tuple[float, bool]:
    """Seconds for (seconds, error) runs to reach an error, and whether that is beyond them.

    Beyond them the error is taken to fall with the root of the paths, which flatters a denoised bake.
    """
    work, errors = np.log(np.array(runs) - (fixed, 0)).T
    if np.log(wanted) < errors[-1]:
        return fixed + float(np.exp(work[-1] + 2 * (errors[-1] - np.log(wanted)))), True
    return fixed + float(np.exp(np.interp(-np.log(wanted), -errors, work))), bool(np.log(wanted) > errors[0])


def compare(name: str) -> dict[str, list[tuple[float, float]]]:
    fixed, curves, rows = preparing(scene_path(name), join=True), {JOINED: [], DENOISED: [], "GI Baker": []}, []
    converged = references(name)
    joined = Rebuilt(plan := planned(name), join=True)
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
        light, seconds, told = ours(name, samples)
        curves["GI Baker"].append((seconds, reached := error(light, converged, "ours")))
        rows.append(("GI Baker", samples, seconds, reached, told))
        others = [time_to(reached, curves[side], fixed) for side in (JOINED, DENOISED)]
        ratios.append((samples, reached, *(f"{'~' * beyond}{time / seconds:.2g}" for time, beyond in others)))
    title = f"{name}, judged on {len(converged['x']):,} texels"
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
    plot({name: compare(name) for name in names}, OUT / "equal_error.png")


if __name__ == "__main__":
    main()
