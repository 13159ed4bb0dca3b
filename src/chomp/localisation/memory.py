"""Refuse a table that this machine cannot hold, before the frames are read."""

_ALWAYS_FITS = 2**30


def check_memory(n_bytes: float, purpose: str) -> None:
    if n_bytes < _ALWAYS_FITS:
        return
    import psutil  # slow to import, and small problems do not need it

    limit = psutil.virtual_memory().total
    if n_bytes > limit:
        raise ValueError(
            f"{purpose} needs {n_bytes / 1e9:,.0f} GB and this machine has {limit / 1e9:,.0f} GB: "
            "crop or bin the field, or use the pursuit (localise) with a count"
        )
