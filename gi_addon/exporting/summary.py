"""An export's report in a few words, for the log and the sidebar."""

from .delivery import Report


def facts(report: Report) -> dict[str, str]:
    files, size = report["files"], report["bytes"]
    errors = [file["error"] for file in files.values() if file.get("error") is not None]
    return {"Size": f"{_amount(size)} in {len(files)} files"} | (
        {"Error": f"{max(errors):.2%} at most"} if errors else {}
    )


def _amount(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB"


def remarks(report: Report) -> list[str]:
    """The target's notes, what became of radiance transfer, and any clipping."""
    transfers = [
        f"{name}: {_amount(file['master_bytes'])} in the bake, {_amount(file['bytes'])} here, error {file['error']:.2%}"
        for name, file in report["files"].items()
        if "master_bytes" in file
    ]
    return (
        report["notes"]
        + transfers
        + [
            f"{name}: {file['clipped']:,} texels are beyond the range of {file['format']} and were clipped"
            for name, file in report["files"].items()
            if file.get("clipped")
        ]
    )
