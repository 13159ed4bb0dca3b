"""Files laid out as microscopes and other programs leave them."""

import json
import struct
import warnings

import h5py
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.io import savemat

from chomp.chunks import as_frames, iter_chunks
from chomp.io import hdf5_layers, hdf5_stack
from chomp.io.movie import count_planes_and_channels, open_movie


def scan(n_frames=6, n_planes=3, n_channels=2):
    """Return TZCYX, with a picture of its own in each plane and channel."""
    rng = np.random.default_rng(0)
    shape = n_planes, n_channels, 48, 64
    pictures = ndimage.gaussian_filter(rng.normal(size=shape), (0, 0, 2, 2))
    return rng.poisson(40 * np.exp(3 * pictures), (n_frames, *shape)).astype(np.uint16)


VOLUMES = scan()
FRAMES = scan(24, 1, 1)[:, 0, 0]


def assert_reads(expected, parts, **options):
    with open_movie(parts, **options) as movie:
        np.testing.assert_array_equal(movie[:], expected)
    return movie


def binary_only(name):
    return f'<?xml version="1.0"?><OME UUID="urn:uuid:0"><BinaryOnly MetadataFile="{name}"/></OME>'


def save_pages(path, pages, description=None):
    tifffile.imwrite(path, pages, description=description, metadata=None, photometric="minisblack")


def save_bruker(folder, cycles, *, series="run-001", paged=False, kind=None):
    """Save cycles × images × channels × rows × columns."""
    link = binary_only(f"{series}.companion.ome")
    for cycle, channel in np.ndindex(cycles.shape[0], cycles.shape[2]):
        images = cycles[cycle, :, channel]
        for number, pages in enumerate([images] if paged else images):
            name = f"{series}_Cycle{cycle + 1:05}_Ch{channel + 1}_{number + 1:06}.ome.tif"
            save_pages(folder / name, pages, link)
    save_pages(folder / f"{series}-Ch1-16bit-Reference.tif", cycles[0, 0, 0])
    if kind:
        (folder / f"{series}.xml").write_text(f'<PVScan><Sequence {kind} cycle="1"/></PVScan>')


def test_a_real_bruker_volume(real_data):
    folder = real_data / "bruker_volume"
    assert count_planes_and_channels(folder) == (4, 1)
    expected = [tifffile.imread(file, key=0) for file in sorted(folder.glob("*_000003.ome.tif"))]
    for parts in (folder, list(folder.glob("*.tif")), list(folder.glob("*.ome.tif"))):
        movie = assert_reads(expected, parts, plane=2)
        assert all(file.name.endswith("_000003.ome.tif") for file in movie.files)
        with pytest.raises(ValueError, match="4 planes"):
            open_movie(parts)


@pytest.mark.parametrize("kind", [None, 'type="TSeries ZSeries Element"'])
@pytest.mark.parametrize("paged", [False, True])
def test_bruker_volumes(tmp_path, paged, kind):
    save_bruker(tmp_path, VOLUMES, series="CH12-001", paged=paged, kind=kind)
    assert count_planes_and_channels(tmp_path) == (3, 2)
    movie = assert_reads(VOLUMES[:, 2, 1], tmp_path, plane=2, channel=1)
    assert (movie.n_planes, movie.n_channels, movie.part_starts.tolist()) == (3, 2, [0])


def test_bruker_volumes_that_lack_a_file(tmp_path):
    save_bruker(tmp_path, VOLUMES)
    (tmp_path / "run-001_Cycle00001_Ch1_000001.ome.tif").unlink()
    with pytest.warns(UserWarning, match="cycle 1 lacks a file"):
        assert_reads(VOLUMES[1:, 1, 0], tmp_path, plane=1, channel=0)
    (tmp_path / "run-001_Cycle00004_Ch1_000002.ome.tif").unlink()
    with pytest.raises(ValueError, match="cycle 4 is missing or incomplete"):
        open_movie(tmp_path, plane=1, channel=0)


@pytest.mark.parametrize("paged", [False, True])
def test_bruker_cycles_that_are_trials(tmp_path, paged):
    cycles = FRAMES.reshape(3, 8, 1, 48, 64)
    save_bruker(tmp_path, cycles, paged=paged)
    with pytest.raises(ValueError, match=r"without .*run-001.xml.* `axes`"):
        open_movie(tmp_path)
    assert_reads(FRAMES, tmp_path, axes="TYX")
    save_bruker(tmp_path, cycles, paged=paged, kind='type="TSeries Timed Element"')
    assert assert_reads(FRAMES, tmp_path).part_starts.tolist() == [0, 8, 16]


def test_a_bruker_series_whose_name_looks_like_a_channel(tmp_path):
    save_bruker(tmp_path, VOLUMES[None, :, 0], series="CH12-001")
    assert_reads(VOLUMES[:, 0, 1], tmp_path, channel=1)
    with pytest.raises(ValueError, match="2 channels"):
        open_movie(tmp_path)


def test_bruker_with_a_single_file_or_a_stranger(tmp_path):
    save_bruker(tmp_path, FRAMES[None, :, None], paged=True)
    assert_reads(FRAMES, tmp_path)
    save_pages(tmp_path / "average.tif", FRAMES[0])
    with pytest.raises(ValueError, match=r"average.tif is not of the Bruker series"):
        open_movie(tmp_path)


@pytest.mark.parametrize(("n_planes", "n_frames"), [(8, 3), (1, 24)])
def test_brukers_companion_file_says_what_a_cycle_is(tmp_path, n_planes, n_frames):
    save_bruker(tmp_path, FRAMES.reshape(3, 8, 1, 48, 64))
    pixels = f'<OME><Image><Pixels SizeZ="{n_planes}" SizeT="{n_frames}"/></Image></OME>'
    (tmp_path / "run-001.companion.ome").write_text(pixels)
    assert count_planes_and_channels(tmp_path) == (n_planes, 1)


def test_bruker_volumes_scanned_both_ways_are_refused(tmp_path):
    save_bruker(tmp_path, VOLUMES, kind='type="TSeries ZSeries Element" bidirectionalZ="True"')
    with pytest.raises(ValueError, match="up and down"):
        open_movie(tmp_path, plane=0, channel=0)


@pytest.mark.parametrize(
    "name", ["Chan{letter}_001_001_{z:03}_{t:03}.tif", "img_channel{c:03}_time{t:03}_z{z:03}.tif"]
)
def test_planes_and_channels_in_names(tmp_path, name):
    for t, z, c in np.ndindex(VOLUMES.shape[:3]):
        save_pages(tmp_path / name.format(t=t + 1, z=z + 1, c=c, letter="AB"[c]), VOLUMES[t, z, c])
    save_pages(tmp_path / "ChanA_Preview.tif", FRAMES[0])
    assert_reads(VOLUMES[:, 1, 0], tmp_path, plane=1, channel=0)


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_a_file_for_each_volume(tmp_path, kind):
    for t, volume in enumerate(VOLUMES):
        tifffile.imwrite(tmp_path / f"t{t}.tif", volume, metadata={"axes": "ZCYX"}, **{kind: True})
    assert_reads(VOLUMES[:, 2, 1], tmp_path, plane=2, channel=1)


def test_imagej_slices_in_several_files_are_still_time(tmp_path):
    for n, part in enumerate(np.split(FRAMES, 3)):
        tifffile.imwrite(tmp_path / f"a{n}.tif", part, imagej=True, metadata={"axes": "ZYX"})
    assert assert_reads(FRAMES, tmp_path).part_starts.tolist() == [0, 8, 16]


@pytest.mark.parametrize("n_files", [1, 2])
def test_ome_metadata_in_a_companion_file(tmp_path, n_files):
    blocks = ""
    for n, part in enumerate(np.split(VOLUMES, n_files)):
        pages = part.reshape(-1, 48, 64)
        save_pages(tmp_path / f"a{n}.ome.tif", pages, binary_only("a.companion.ome"))
        blocks += (
            f'<TiffData FirstT="{n * len(part)}" IFD="0" PlaneCount="{len(pages)}">'
            f'<UUID FileName="a{n}.ome.tif">urn:uuid:{n + 1}</UUID></TiffData>'
        )
    with pytest.raises(ValueError, match=r"a.companion.ome .* missing"):
        open_movie(tmp_path)
    assert_reads(VOLUMES.reshape(-1, 48, 64), tmp_path, axes="TYX")
    (tmp_path / "a.companion.ome").write_text(
        '<?xml version="1.0"?><OME UUID="urn:uuid:9"><Image><Pixels DimensionOrder="XYCZT" '
        f'Type="uint16" SizeX="64" SizeY="48" SizeC="2" SizeZ="3" SizeT="6">{blocks}'
        "</Pixels></Image></OME>"
    )
    assert_reads(VOLUMES[:, 2, 1], tmp_path, plane=2, channel=1)


@pytest.mark.parametrize("has_block", [True, False])
def test_scanimage_with_a_json_header(tmp_path, has_block):
    stack = {"enable": True, "numSlices": 3, "framesPerSlice": 1, "actualNumSlices": "_Inf_"}
    text = json.dumps({"SI": {"hChannels": {"channelSave": [[1], [2]]}, "hStackManager": stack}})
    with tifffile.TiffWriter(tmp_path / "a.tif", bigtiff=True) as file:
        if has_block:
            sizes = struct.pack("<4I", 0x07030301, 4, len(text) + 1, 0)
            file.filehandle.write(sizes + text.encode() + b"\0")
        for page in VOLUMES.reshape(-1, 48, 64)[2:]:
            note = '{"frameNumberAcquisition": 2}'
            file.write(page, software=text, description=note, metadata=None)
    assert_reads(VOLUMES[:, 2, 1], tmp_path / "a.tif", plane=2, channel=1)


def test_scanimage_5_with_averaged_frames(tmp_path):
    settings = {
        "channelsSave": "[1;2]",
        "stackNumSlices": 3,
        "acqNumFrames": 4,
        "acqNumAveragedFrames": 4,
    }
    header = "".join(f"scanimage.SI5.{key} = {value}\n" for key, value in settings.items())
    save_pages(tmp_path / "a.tif", VOLUMES.reshape(-1, 48, 64), header)
    assert_reads(VOLUMES[:, 2, 1], tmp_path / "a.tif", plane=2, channel=1)


def save_nwb(path, **series):
    pynwb = pytest.importorskip("pynwb")
    from pynwb.testing.mock.file import mock_NWBFile
    from pynwb.testing.mock.ophys import mock_ImagingPlane

    nwb = mock_NWBFile()
    plane = mock_ImagingPlane(nwbfile=nwb)
    nwb.add_acquisition(
        pynwb.ophys.TwoPhotonSeries(name="movie", imaging_plane=plane, unit="n.a.", **series)
    )
    with pynwb.NWBHDF5IO(path, "w") as file:
        file.write(nwb)
    with h5py.File(path, "r+") as file:
        file["processing/ophys/cells/image_mask"] = np.ones((9, 64, 48))
    return path


def test_an_nwb_series_kept_in_other_files(tmp_path):
    external = {"external_file": ["raw.tif"], "format": "external", "starting_frame": [0]}
    path = save_nwb(tmp_path / "a.nwb", timestamps=np.arange(24.0), **external)
    for dataset in (None, "movie", "acquisition/movie/data"):
        with pytest.raises(ValueError, match=r"external files .*raw.tif"):
            open_movie(path, dataset=dataset)


def test_an_nwb_series_is_converted_to_its_units(tmp_path):
    data = FRAMES.transpose(0, 2, 1)
    path = save_nwb(tmp_path / "a.nwb", data=data, conversion=0.5, offset=-100.0, rate=30.0)
    assert assert_reads(FRAMES * 0.5 - 100, path).dtype == np.float32


def test_a_virtual_dataset(tmp_path):
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    for n, part in enumerate(np.split(FRAMES, 2)):
        with h5py.File(tmp_path / f"{n}.h5", "w") as file:
            file["data"] = part
        layout[12 * n : 12 * n + 12] = h5py.VirtualSource(f"{n}.h5", "data", part.shape)
        with h5py.File(tmp_path / f"first_{n + 1}.h5", "w") as file:
            file.create_virtual_dataset("movie", layout)
    assert_reads(FRAMES, tmp_path / "first_2.h5")
    with pytest.raises(ValueError, match="Only 50%"):
        open_movie(tmp_path / "first_1.h5")
    (tmp_path / "1.h5").unlink()
    with pytest.raises(ValueError, match=r"from 1.h5, which is missing"):
        open_movie(tmp_path / "first_2.h5")


@pytest.mark.parametrize("dataset", [None, "movie"])
def test_an_external_link(tmp_path, dataset):
    with h5py.File(tmp_path / "raw.h5", "w") as raw, h5py.File(tmp_path / "a.h5", "w") as file:
        raw["other/name"] = FRAMES
        file["movie"] = h5py.ExternalLink("raw.h5", "other/name")
    assert_reads(FRAMES, tmp_path / "a.h5", dataset=dataset)
    (tmp_path / "raw.h5").unlink()
    with pytest.raises(ValueError, match=r"link to raw.h5, which is missing"):
        open_movie(tmp_path / "a.h5", dataset=dataset)


@pytest.mark.parametrize(
    ("axes", "chunks"), [("TYX", (24, 5, 7)), ("TYX", (10, 48, 3)), ("YXT", (5, 7, 24))]
)
def test_chunks_that_are_long_in_time_are_unpacked_once(tmp_path, monkeypatch, axes, chunks):
    monkeypatch.setattr(hdf5_stack, "CACHED_LAYER_BYTES", 1000)
    monkeypatch.setattr(hdf5_layers, "_BLOCK_BYTES", 20_000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = FRAMES.transpose(["TYX".index(axis) for axis in axes])
        file.create_dataset("a", data=stored, chunks=chunks, compression="gzip", dtype=">u2")
    sizes, read = [], h5py.Dataset.__getitem__

    def counting(dataset, index):
        values = read(dataset, index)
        sizes.append(values.size)
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    with open_movie(tmp_path / "a.h5", axes=axes) as movie:
        pieces = [movie[start : start + 4] for start in range(0, 24, 4)]
    np.testing.assert_array_equal(np.concatenate(pieces), FRAMES)
    assert sum(sizes) == FRAMES.size
    assert all(size % chunks[axes.index("T")] == 0 for size in sizes[:5])  # whole chunks


@pytest.mark.parametrize("order", [(1, 2, 0), (0, 1, 2)])
def test_a_matlab_movie(tmp_path, order):
    variables = {"data": {"frames": FRAMES.transpose(order), "rate": 30}, "note": "mouse 3"}
    savemat(tmp_path / "a.mat", variables, do_compression=True)
    assert_reads(FRAMES, tmp_path / "a.mat")
    assert_reads(FRAMES, tmp_path / "a.mat", dataset="data.frames")


def save_avi(path, frames, codec, pixels):
    av = pytest.importorskip("av")
    with av.open(path, "w") as container:
        video = container.add_stream(codec, rate=30)
        coder = video.codec_context
        coder.height, coder.width, coder.pix_fmt = 48, 64, pixels
        for frame in frames:
            palette = np.arange(256, dtype="u1").repeat(4).reshape(256, 4)
            colours = {"gray": frame, "pal8": (frame, palette), "bgr24": np.dstack([frame] * 3)}
            container.mux(video.encode(av.VideoFrame.from_ndarray(colours[pixels], format=pixels)))
        container.mux(video.encode())


@pytest.mark.parametrize(
    ("codec", "pixels"),
    [("ffv1", "gray"), ("rawvideo", "gray"), ("rawvideo", "bgr24"), ("rawvideo", "pal8")],
)
def test_a_miniscope_folder(tmp_path, codec, pixels):
    frames = np.tile(FRAMES, (3, 1, 1)).astype(np.uint8) + np.arange(72, dtype="u1")[:, None, None]
    for n, part in zip((9, 10), np.split(frames, [50]), strict=True):
        save_avi(tmp_path / f"{n}.avi", part, codec, pixels)
    movie = assert_reads(frames, tmp_path)
    for cut in (slice(29, 60), slice(3, 70, 13)):
        np.testing.assert_array_equal(movie[cut], frames[cut])
    path = tmp_path / "9.avi"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="truncated"):
        open_movie(tmp_path)


def test_arrays_are_parts_too():
    movie = assert_reads(FRAMES[2:], np.split(FRAMES, [10]), exclude="0-1")
    assert (movie.files, movie.part_starts.tolist()) == ([], [0, 10])
    assert_reads(FRAMES, list(FRAMES))
    assert_reads(VOLUMES[:, 1, 0], VOLUMES, axes="TZCYX", plane=1, channel=0)


def test_masked_values_are_read_as_nan():
    masked = np.ma.masked_greater(FRAMES, 60)
    expected = np.where(FRAMES > 60, np.nan, FRAMES)
    with warnings.catch_warnings(action="error"):
        for frames in (masked, list(masked)):
            assert_reads(expected, frames)
            np.testing.assert_array_equal(as_frames(frames), expected)
        np.testing.assert_array_equal(next(iter_chunks(masked))[1], expected)
