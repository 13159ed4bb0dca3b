import struct
import tracemalloc

import h5py
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from chomp.chunks import iter_chunks
from chomp.io.arrays import open_array
from chomp.io.movie import list_parts, open_movie


def film(seed=0, n_frames=40, shape=(48, 64)):
    rng = np.random.default_rng(seed)
    picture = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    return rng.poisson(20 * np.exp(3 * picture), (n_frames, *shape)).astype(np.uint16)


FRAMES = film()


def save_hdf5(path, labels="", **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
            for axis, label in zip(file[name].dims, labels, strict=False):
                axis.label = label
    return path


def save_appended(path, blocks):
    for block in blocks:
        tifffile.imwrite(path, block, append=True)


def save_chunked(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a/b", data=FRAMES, chunks=(16, 10, 10), compression="gzip")
        file["a/mean"] = FRAMES.mean(axis=0)


def tiff(**options):
    return lambda path: tifffile.imwrite(path, FRAMES, **options)


WRITERS = {
    "shaped.tif": tiff(),
    "plain.TIFF": tiff(metadata=None),
    "big.btf": tiff(bigtiff=True),
    "imagej.tif": tiff(imagej=True, metadata={"axes": "TYX"}, byteorder=">"),
    "imagej_slices.tif": tiff(imagej=True, metadata={"axes": "ZYX"}),
    "imagej_unnamed.tif": tiff(imagej=True),
    "imagej_one_header.tif": tiff(imagej=True, metadata={"axes": "TYX"}, truncate=True),
    "movie.ome.tif": tiff(metadata={"axes": "TYX"}),
    "deflate.tif": tiff(compression="zlib", predictor=True, rowsperstrip=10),
    "lzw.tif": tiff(compression="lzw", byteorder=">", metadata=None),
    "tiled.tif": tiff(tile=(32, 48), compression="zstd"),
    "one_page.tif": tiff(tile=(16, 16, 16), volumetric=True, compression="zlib"),
    "appended_frames.tif": lambda path: save_appended(path, FRAMES),
    "appended_blocks.tif": lambda path: save_appended(path, np.split(FRAMES, [7, 20])),
    "movie.npy": lambda path: np.save(path, FRAMES),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(FRAMES)),
    "swapped.npy": lambda path: np.save(path, FRAMES.astype(">u2")),
    "spare_axis.npy": lambda path: np.save(path, FRAMES[:, None]),
    "movie.h5": lambda path: save_hdf5(path, data=FRAMES),
    "chunked.hdf5": save_chunked,
    "labelled.h5": lambda path: save_hdf5(path, "xyt", data=FRAMES.T),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frames(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with open_movie(tmp_path / name) as movie:
        assert (movie.shape, movie.dtype) == (FRAMES.shape, np.uint16)
        for cut in (slice(None), slice(5, 23), slice(3, None, 7), slice(9, 9), -1):
            np.testing.assert_array_equal(movie[cut], FRAMES[cut], strict=True)
            assert movie[cut].flags.c_contiguous


@pytest.mark.parametrize("share", [0.001, 0.3, 0.6, 0.97])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_named_as_such(tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"\w is truncated"):
        open_movie(path)


@pytest.mark.parametrize(
    "name", ["imagej.tif", "imagej_one_header.tif", "movie.ome.tif", "deflate.tif", "movie.npy"]
)
def test_a_header_that_claims_too_many_frames(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    content = path.read_bytes()
    for form in (b"images=%d", b"frames=%d", b'SizeT="%d"', b"[%d, 48", b"(%d, 48"):
        content = content.replace(form % 40, form % 41)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="header claims 41 frames, but it holds 40"):
        open_movie(path)


def test_an_hdf5_dataset_that_was_never_filled(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (80, 48, 64), "u2", chunks=(1, 48, 64))[:40] = FRAMES
    with pytest.raises(ValueError, match=r"claims more frames than it holds. Only 50%"):
        open_movie(tmp_path / "a.h5")


def test_imagej_past_four_gigabytes(tmp_path):
    path, shape = tmp_path / "long.tif", (9000, 512, 512)
    offset, _ = tifffile.imwrite(
        path, shape=shape, dtype="u2", imagej=True, truncate=True, returnoffset=True
    )
    with path.open("r+b") as file:  # the rest stays a hole in the file
        file.seek(offset + 8999 * 512 * 512 * 2)
        file.write(np.full((512, 512), 7, "u2").tobytes())
    movie = open_movie(path)
    assert movie.shape == shape
    assert movie[8998:].mean(axis=(1, 2)).tolist() == [0, 7]


def test_imagej_signed_pixels(tmp_path):
    signed = FRAMES.astype(np.int16) - 20
    stored = (signed.astype(int) + 32768).astype(np.uint16)
    calibration = {"axes": "TYX", "cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, byteorder=">", metadata=calibration)
    np.testing.assert_array_equal(open_movie(tmp_path / "a.tif")[:], signed, strict=True)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True, "compression": "zlib"}])
def test_channels_and_planes(tmp_path, rng, options):
    path, volume = tmp_path / "a.tif", rng.integers(0, 999, (6, 3, 2, 8, 9), dtype=np.uint16)
    tifffile.imwrite(path, volume, metadata={"axes": "TZCYX"}, **options)
    np.testing.assert_array_equal(open_movie(path, channel=1, plane=2)[1:], volume[1:, 2, 1])
    with pytest.raises(ValueError, match="2 channels: choose one with `channel`, from 0 to 1"):
        open_movie(path, plane=0)
    with pytest.raises(ValueError, match="3 planes: choose one with `plane`"):
        open_movie(path, channel=0)
    with pytest.raises(ValueError, match="there is no plane 3"):
        open_movie(path, channel=0, plane=3)


def save_scanimage(path, pages, settings, first_frame=None):
    """Write a BigTIFF with ScanImage's own header block between the TIFF header and the pages."""
    text = "".join(f"SI.{key} = {value}\n" for key, value in settings.items())
    block = struct.pack("<4I", 0x07030301, 4, len(text) + 1, 0) + text.encode() + b"\0"
    note = "" if first_frame is None else f"frameNumberAcquisition = {first_frame + 1}\n"
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.filehandle.write(block)
        for page in pages:
            file.write(page, software=text, description=note, metadata=None)


VOLUMES = {
    "hChannels.channelSave": "[1;3]",
    "hStackManager.enable": "true",
    "hStackManager.numSlices": 3,
    "hStackManager.framesPerSlice": 1,
}


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize(
    "flyback",
    [
        {"hStackManager.numFramesPerVolumeWithFlyback": 5},
        {"hFastZ.enable": "true", "hFastZ.numDiscardFlybackFrames": 2},
    ],
)
def test_scanimage_volumes_that_span_files(tmp_path, rng, flyback, numbered):
    volumes = rng.integers(-99, 999, (6, 5, 2, 8, 9), dtype=np.int16)
    pages = volumes.reshape(-1, 8, 9)
    for n, first in enumerate(range(0, 30, 7)):
        part = pages[2 * first : 2 * first + 14]
        save_scanimage(
            tmp_path / f"a_{n}.tif", part, VOLUMES | flyback, first if numbered else None
        )
    np.testing.assert_array_equal(open_movie(tmp_path, channel=1, plane=2)[:], volumes[:, 2, 1])
    with pytest.raises(ValueError, match="3 planes"):
        open_movie(tmp_path, channel=1)
    if numbered:
        alone = open_movie(tmp_path / "a_1.tif", channel=0, plane=0)
        np.testing.assert_array_equal(alone[:], volumes[2:3, 0, 0])


def test_scanimage_ignores_the_slices_of_a_disabled_stack(tmp_path):
    settings = VOLUMES | {"hStackManager.enable": "false", "hStackManager.framesPerSlice": "Inf"}
    save_scanimage(tmp_path / "a.tif", FRAMES, settings)
    np.testing.assert_array_equal(open_movie(tmp_path / "a.tif", channel=1)[:], FRAMES[1::2])


def test_scanimage_frames_in_bursts_are_refused(tmp_path):
    save_scanimage(tmp_path / "a.tif", FRAMES, VOLUMES | {"hStackManager.framesPerSlice": 2})
    with pytest.raises(ValueError, match="not evenly spaced in time"):
        open_movie(tmp_path / "a.tif", channel=0, plane=0)


@pytest.mark.parametrize(
    "header", ["state.acq.numberOfChannelsSave=2\r", "scanimage.SI5.channelsSave = [1;2]\n"]
)
def test_old_scanimage(tmp_path, header):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for frame in FRAMES:
            file.write(frame, description=header, metadata=None)
    np.testing.assert_array_equal(open_movie(tmp_path / "a.tif", channel=1)[:], FRAMES[1::2])


def test_a_multi_file_ome_tiff_is_read_once(tmp_path):
    blocks = "".join(
        f'<TiffData FirstT="{20 * n}" IFD="0" PlaneCount="20">'
        f'<UUID FileName="a{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(2)
    )
    for n, half in enumerate(np.split(FRAMES, 2)):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{n}"><Image><Pixels DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="64" SizeY="48" SizeC="1" SizeZ="1" SizeT="40">{blocks}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"a{n}.ome.tif", half, description=xml, metadata=None)
    movie = open_movie(tmp_path)
    np.testing.assert_array_equal(movie[:], FRAMES)
    assert [file.name for file in movie.files] == ["a0.ome.tif", "a1.ome.tif"]


def test_one_file_a_frame_in_natural_order(tmp_path):
    for n, frame in enumerate(FRAMES):
        tifffile.imwrite(tmp_path / f"frame{n}.tif", frame)
    (tmp_path / "._frame0.tif").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("mouse 3")
    np.testing.assert_array_equal(open_movie(tmp_path)[:], FRAMES)
    np.testing.assert_array_equal(open_movie(sorted(tmp_path.glob("frame*")))[:], FRAMES)


def test_a_short_last_part_is_not_taken_for_channels(tmp_path):
    for n, part in enumerate(np.split(FRAMES, [38])):
        tifffile.imwrite(tmp_path / f"a{n}.tif", part, imagej=True)
    np.testing.assert_array_equal(open_movie(tmp_path)[:], FRAMES)


def test_unrelated_names_keep_the_order_given():
    assert [path.name for path in list_parts(["pre.tif", "post.tif"])] == ["pre.tif", "post.tif"]
    with pytest.raises(ValueError, match="given twice"):
        list_parts(["a.tif", "./a.tif"])


def test_channels_in_separate_files(tmp_path):
    for n in range(3):
        for channel in (1, 2):
            tifffile.imwrite(tmp_path / f"run_Ch{channel}_{n:03}.tif", FRAMES[n] * channel)
    np.testing.assert_array_equal(open_movie(tmp_path, channel=1)[:], FRAMES[:3] * 2)
    with pytest.raises(ValueError, match=r"has 2 channels"):
        open_movie(tmp_path)


@pytest.mark.parametrize("exclude", ["0-2, 19 - 21,39", [0, 1, 2, 19, 20, 21, 39]])
def test_excluded_frames_keep_their_numbers(tmp_path, exclude):
    np.save(tmp_path / "a1.npy", FRAMES[:20])
    np.save(tmp_path / "a2.npy", FRAMES[20:])
    movie = open_movie(tmp_path, exclude=exclude)
    kept = [*range(3, 19), *range(22, 39)]
    assert (movie.frame_numbers.tolist(), len(movie.excluded)) == (kept, 40)
    np.testing.assert_array_equal(movie[10:30], FRAMES[kept[10:30]])


@pytest.mark.parametrize(
    ("exclude", "message"),
    [("30-40", "frames 0 to 39"), ("5-2", "'5-2'"), ("1:4", "'1:4'"), ("0-39", "none of")],
)
def test_bad_frames_to_exclude(tmp_path, exclude, message):
    np.save(tmp_path / "a.npy", FRAMES)
    with pytest.raises(ValueError, match=message):
        open_movie(tmp_path / "a.npy", exclude=exclude)


def test_parts_of_different_shapes(tmp_path):
    tifffile.imwrite(tmp_path / "a1.tif", FRAMES)
    tifffile.imwrite(tmp_path / "a2.tif", FRAMES[:, :40])
    with pytest.raises(ValueError, match=r"different shapes: .*48, 64.*a1.*40, 64.*a2"):
        open_movie(tmp_path)


@pytest.mark.parametrize("seed", range(1, 6))
def test_parts_of_different_fields(tmp_path, seed):
    tifffile.imwrite(tmp_path / "a1.tif", FRAMES)
    tifffile.imwrite(tmp_path / "a2.tif", np.roll(FRAMES // 2, (3, -4), axis=(1, 2)))
    assert len(open_movie(tmp_path)) == 80
    tifffile.imwrite(tmp_path / "a3.tif", film(seed))
    with pytest.raises(ValueError, match=r"a2.tif and .*a3.tif show different fields of view"):
        open_movie(tmp_path)


@pytest.mark.parametrize("name", ["labelled_two_photon", "two_photon_demo", "one_photon_striatum"])
def test_real_fields_are_told_apart(tmp_path, real_data, name):
    frames = open_movie(real_data / "movies" / f"{name}.tif")[:]
    for n, part in enumerate(np.split(frames, 10)):
        np.save(tmp_path / f"a{n}.npy", part)
    assert open_movie(tmp_path).shape == frames.shape
    np.save(tmp_path / "a10.npy", part[:, ::-1, ::-1])
    with pytest.raises(ValueError, match="different fields of view"):
        open_movie(tmp_path)


@pytest.mark.parametrize("n_frames", [20, 56, 300])
def test_time_last_is_never_taken_for_time_first(tmp_path, n_frames):
    path, frames = tmp_path / "a.npy", film(n_frames=n_frames)
    np.save(path, frames)
    assert open_movie(path).shape == frames.shape
    np.save(path, frames.transpose(1, 2, 0).copy())
    with pytest.raises(ValueError, match=r"axis order .* is ambiguous. Give `axes`"):
        open_movie(path)
    np.testing.assert_array_equal(open_movie(path, axes="yxt")[3:9], frames[3:9])


def test_four_unnamed_axes_need_naming(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, FRAMES.reshape(20, 2, 48, 64))
    with pytest.raises(ValueError, match="ambiguous"):
        open_movie(path)
    with pytest.raises(ValueError, match="names 3 axes"):
        open_movie(path, axes="TYX")
    np.testing.assert_array_equal(open_movie(path, axes="TCYX", channel=1)[:], FRAMES[1::2])


def test_an_ambiguous_dataset(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", green=FRAMES, red=FRAMES + 1)
    with pytest.raises(ValueError, match=r"ambiguous: .*/green \(40, 48, 64\), /red"):
        open_movie(path)
    with pytest.raises(ValueError, match="no dataset 'blue'; it has: /green"):
        open_movie(path, dataset="blue")
    np.testing.assert_array_equal(open_movie(path, dataset="red")[:], FRAMES + 1)


@pytest.mark.parametrize("x_first", [True, False])
def test_nwb_series(tmp_path, x_first):
    pynwb = pytest.importorskip("pynwb")
    from pynwb.testing.mock.file import mock_NWBFile
    from pynwb.testing.mock.ophys import mock_TwoPhotonSeries

    nwb = mock_NWBFile()
    data = FRAMES.transpose(0, 2, 1) if x_first else FRAMES
    mock_TwoPhotonSeries(name="green", data=data, dimension=[64, 48], nwbfile=nwb)
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(nwb)
    np.testing.assert_array_equal(open_movie(tmp_path / "a.nwb")[:], FRAMES)
    np.testing.assert_array_equal(open_movie(tmp_path / "a.nwb", dataset="green")[:], FRAMES)


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="not real numbers"):
        open_movie(tmp_path / "a.npy")


def test_memory_does_not_grow_with_the_file(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint16, (2000, 256, 256))
    tracemalloc.start()
    n_read = sum(len(chunk) for _, chunk in iter_chunks(open_movie(tmp_path / "a.npy")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_read == 2000
    assert peak < 50e6


@pytest.mark.parametrize("shape", [(30, 7), (5, 6, 7, 8)])
@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.tif"])
def test_arrays_of_any_dimension_stay_as_stored(tmp_path, rng, name, shape):
    values = rng.normal(size=shape)
    save = {"a.npy": np.save, "a.tif": tifffile.imwrite}.get(name)
    save(tmp_path / name, values) if save else save_hdf5(tmp_path / name, data=values)
    with open_array(tmp_path / name) as array:
        assert array.shape == shape
        np.testing.assert_array_equal(array[2:4], values[2:4])
