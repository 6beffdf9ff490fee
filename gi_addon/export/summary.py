"""An export's report in a few words, for the log and the sidebar."""

from .delivery import Report


def facts(report: Report) -> dict[str, str]:
    files, size = report["files"], report["bytes"]
    errors = [file["error"] for file in files.values() if file.get("error") is not None]
    amount = f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB"
    return {"Size": f"{amount} in {len(files)} files"} | ({"Error": f"{max(errors):.2%} at most"} if errors else {})


def remarks(report: Report) -> list[str]:
    """The target's notes, and any clipping."""
    return report["notes"] + [
        f"{name}: {file['clipped']:,} texels are beyond the range of {file['format']} and were clipped"
        for name, file in report["files"].items()
        if file.get("clipped")
    ]
