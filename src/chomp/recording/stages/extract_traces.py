"""The third stage: from a movie and its cells to their traces."""

from pathlib import Path

from chomp.imaging import extraction
from chomp.io.cells_writer import continue_cells_file
from chomp.recording.recording import Recording, collecting_warnings
from chomp.recording.settings import TraceSettings


def extract_traces(
    recording: Recording, settings: TraceSettings, previous: Path, out: Path
) -> None:
    """Add each plane's traces, in every channel, to the file from `find_cells`."""
    with continue_cells_file(previous, out) as results:
        results.add_settings(**TraceSettings.part_of(settings))
        for plane in results.planes:
            movie, cells = recording.movie(plane.plane), plane.cells
            said: list[str] = []
            with collecting_warnings(said):
                plane.add_traces(
                    extraction.extract_traces(movie, cells, dark_level=settings.dark_level)
                )
                for channel in recording.other_channels:
                    other = recording.movie(plane.plane, channel)
                    if other.shape == movie.shape:
                        plane.add_traces(extraction.extract_traces(other, cells), channel)
                    else:
                        said.append(
                            f"Channel {channel} has no traces: its shape is {other.shape}, "
                            f"not {movie.shape}."
                        )
            plane.add_warnings(said)
