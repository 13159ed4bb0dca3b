"""The kinds of HDF5 file that chomp stores, and the attributes that mark them."""

from typing import NamedTuple

import h5py

from chomp import __version__


class Format(NamedTuple):
    """A kind of file, and the version that this release writes. It reads all earlier ones too."""

    name: str
    version: int

    def mark(self, file: h5py.File) -> None:
        """Record in a new file what it is, and what wrote it."""
        file.attrs.update(format=self.name, format_version=self.version, chomp_version=__version__)

    def check(self, file: h5py.File, path: object) -> None:
        """Raise ``ValueError`` unless this release can read the file as one of this kind."""
        if file.attrs.get("format") != self.name:
            raise ValueError(f"{path} holds no {self.name.removeprefix('chomp ')} from chomp")
        if (version := file.attrs["format_version"]) > self.version:
            raise ValueError(
                f"{path} has format version {version}, from a later release: upgrade chomp"
            )


CELLS = Format("chomp cells", 2)
DECONVOLUTION = Format("chomp deconvolution", 1)
SOURCES = Format("chomp sources", 2)
