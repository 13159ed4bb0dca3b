"""Refuse work that this machine cannot hold or would not finish, before the frames are read."""

_ALWAYS_FITS = 2**30
_MOST_PRODUCTS = 1e14  # about an hour of one core
_WAY_OUT = "crop or bin the field, use smaller patches, or use the pursuit with `n_sources`"


def check_memory(n_bytes: float, purpose: str) -> None:
    if n_bytes < _ALWAYS_FITS:
        return
    import psutil  # slow to import, and small problems do not need it

    limit = psutil.virtual_memory().total
    if n_bytes > limit:
        raise ValueError(
            f"{purpose} needs {n_bytes / 1e9:,.0f} GB and this machine has "
            f"{limit / 1e9:,.0f} GB: {_WAY_OUT}"
        )


def check_work(n_products: float, purpose: str) -> None:
    if n_products > _MOST_PRODUCTS:
        raise ValueError(
            f"{purpose} needs {n_products:.0e} multiplications, and the limit is "
            f"{_MOST_PRODUCTS:.0e}, or about an hour: use fewer frames, {_WAY_OUT}"
        )
