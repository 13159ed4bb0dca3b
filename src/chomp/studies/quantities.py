"""What the built-in columns are called in a figure, and the values that a metric can take."""

Range = tuple[float | None, float | None]

TIMING_METRICS = ("seconds", "peak_memory_mb")

_SHARE: Range = (0, 1)
_CORRELATION: Range = (-1, 1)
_NOT_NEGATIVE: Range = (0, None)

METRICS: dict[str, tuple[str, Range]] = {
    "aurc": ("AURC", (None, 1)),
    "recall": ("Recall", _SHARE),
    "precision": ("Precision", _SHARE),
    "f1": ("F1", _SHARE),
    "n_found": ("Number found", _NOT_NEGATIVE),
    "n_active": ("Active cells", _NOT_NEGATIVE),
    "n_events": ("Events", _NOT_NEGATIVE),
    "trace_correlation": ("Correlation of traces", _CORRELATION),
    "correlation_40ms": ("Correlation, 40 ms bins", _CORRELATION),
    "correlation_200ms": ("Correlation, 200 ms smoothing", _CORRELATION),
    "event_precision": ("Precision of events", _SHARE),
    "event_recall": ("Recall of events", _SHARE),
    "relative_error": ("Relative error", _NOT_NEGATIVE),
    "innovation_error": ("Relative error of innovations", _NOT_NEGATIVE),
    "coverage": ("Coverage of the bounds", _SHARE),
    "error_norm": ("Norm of the error", _NOT_NEGATIVE),
    "noise_norm": ("Norm of the noise", _NOT_NEGATIVE),
    "seconds": ("Time (s)", _NOT_NEGATIVE),
    "peak_memory_mb": ("Peak memory (MB)", _NOT_NEGATIVE),
}

# Only the settings whose names, read as words, would not do.
_SETTINGS = {
    "density": "Sources per pixel",
    "diameter": "Diameter (pixels)",
    "field_shape": "Field (pixels)",
    "max_shift": "Largest shift (pixels)",
    "n_atoms": "Atoms",
    "n_cells": "Cells",
    "n_frames": "Frames",
    "n_measurements": "Measurements per frame",
    "n_projections": "Projections per frame",
    "n_sources": "Sources",
    "n_states": "States",
    "n_traces": "Traces",
    "noise_correlation_length": "Noise correlation length (pixels)",
    "noise_std": "Noise level (s.d.)",
    "patch_shape": "Patch (pixels)",
    "photons": "Photons per pixel and frame",
    "frame_rate": "Frame rate (Hz)",
    "sparsity": "Innovations per frame",
}
_MISSING = ("None", "nan", "<NA>")
_UNITS = {"s": "s", "ms": "ms", "hz": "Hz", "mb": "MB", "px": "pixels"}

# How a method's label says that one of these flags is off.
FLAGS_OFF = {
    "correct_motion": "no motion correction",
    "given_count": "count unknown",
    "given_noise_std": "noise unknown",
}


def title_of(column: str) -> str:
    """Return a column's name as an axis shows it: ``decay_time_s`` is ``Decay time (s)``."""
    if column in METRICS:
        return METRICS[column][0]
    if column in _SETTINGS:
        return _SETTINGS[column]
    words = column.replace(".", " ").replace("_", " ")
    name, _, last = words.rpartition(" ")
    if name and last in _UNITS:
        words = f"{name} ({_UNITS[last]})"
    return words[:1].upper() + words[1:]


def as_text(value: object, digits: int = 10) -> str:
    """Return a setting's value as a label."""
    if not isinstance(value, str) and str(value) in _MISSING:
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        n_whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e9 else 0
        return f"{value:.{max(digits, n_whole_digits)}g}"
    if isinstance(value, list | tuple):
        is_shape = all(isinstance(item, int) for item in value)
        return ("x" if is_shape else " ").join(as_text(item, digits) for item in value)
    return str(getattr(value, "name", value))  # a path goes by its last part
