"""The files that `--rois` takes."""

import json
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image
from roifile import ROI_TYPE, ImagejRoi, roiread, roiwrite

from chomp.io.imagej import write_imagej
from chomp.io.regions import read_regions, write_regions
from chomp.io.rois import read_rois

FIELD = (30, 70)
LABELS = np.zeros(FIELD, np.uint16)
LABELS[20:24, 60:66], LABELS[2:5, 3:8], LABELS[2:5, 8:10] = 2, 7, 300


def pixels_of(rois):
    return [roi.pixels.tolist() for roi in rois]


def box(top, left, bottom, right, kind=ROI_TYPE.RECT, **fields):
    return ImagejRoi(roitype=kind, top=top, left=left, bottom=bottom, right=right, **fields)


def square(top, left, side):
    return [[top + row, left + column] for row in range(side) for column in range(side)]


def test_any_mask_survives_imagejs_format_on_an_oblong_field(tmp_path, rng):
    # Random pixels make holes, separate pieces, and pieces that touch at a corner.
    masks = [np.argwhere(rng.random((6, 9)) < rng.uniform(0.4, 1.2)) for _ in range(60)]
    masks = [mask + np.array([n % 25, n + 2]) for n, mask in enumerate(masks)]
    names = ["z", "Z", "../up", "é 1", *map(str, range(56, 0, -1))]
    write_imagej(tmp_path / "a.zip", [(None, *each) for each in zip(names, masks, strict=True)])
    rois = read_rois(tmp_path / "a.zip", FIELD)
    assert [roi.name for roi in rois] == names
    assert pixels_of(rois) == [mask.tolist() for mask in masks]
    entries = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert entries[:3] == ["z.roi", "Z_.roi", "_._up.roi"]


def test_imagej_gets_x_first_at_the_corners_of_pixels(tmp_path):
    write_imagej(tmp_path / "a.zip", [(None, "a", np.array(square(2, 60, 3)))])
    corners = roiread(tmp_path / "a.zip")[0].coordinates().tolist()
    assert corners == [[60, 2], [63, 2], [63, 5], [60, 5]]


def test_imagejs_shapes_enclose_the_centres_of_pixels(tmp_path):
    triangle = ImagejRoi.frompoints([[50.0, 10], [54.2, 10], [50, 14.2]], name="cell")
    points = ImagejRoi.frompoints([[40, 5], [45, 6]], name="cell")
    points.roitype = ROI_TYPE.POINT
    shapes = [box(-1, 68, 2, 75), box(10, 20, 14, 24, ROI_TYPE.OVAL), triangle, points]
    roiwrite(tmp_path / "a.zip", shapes, name=["edge", "oval", "c", "d"])
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("__MACOSX/._edge.roi", b"not an outline")
    edge, oval, triangle, *points = rois = read_rois(tmp_path / "a.zip", FIELD)
    assert [roi.name for roi in rois] == ["edge", "oval", "cell", "cell-1", "cell-2"]
    assert edge.pixels.tolist() == square(0, 68, 2)
    corners = [[10, 20], [10, 23], [13, 20], [13, 23]]
    assert oval.pixels.tolist() == [each for each in square(10, 20, 4) if each not in corners]
    assert triangle.pixels.tolist() == [each for each in square(10, 50, 4) if sum(each) < 64]
    assert [point.location.tolist() for point in points] == [[5, 40], [6, 45]]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (box(60, 2, 66, 8), "no pixel in the movie's 30 rows and 70 columns"),
        (box(1, 1, 5, 5, ROI_TYPE.LINE), "is a line"),
    ],
)
def test_an_imagej_outline_that_holds_no_pixel_is_refused(tmp_path, shape, message):
    shape.tofile(tmp_path / "a.roi")
    with pytest.raises(ValueError, match=message):
        read_rois(tmp_path / "a.roi", FIELD)


def test_imagejs_slices_are_planes_only_in_a_volume(tmp_path):
    drawn = [box(0, 0, 2, 2, position=2), box(5, 5, 7, 7, position=1)]
    roiwrite(tmp_path / "a.zip", drawn, name=["a", "b"])
    assert len(read_rois(tmp_path / "a.zip", FIELD)) == 2
    assert len(read_rois(tmp_path / "a.zip", FIELD, plane=1)) == 2
    by_plane = [read_rois(tmp_path / "a.zip", FIELD, plane, n_planes=3) for plane in range(3)]
    assert [[roi.name for roi in rois] for rois in by_plane] == [["b"], ["a"], []]


@pytest.mark.parametrize("name", ["a.png", "a.TIF", "a.npy"])
def test_a_label_image_is_read_in_the_order_of_its_labels(tmp_path, name):
    Image.fromarray(LABELS).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.TIF", LABELS.astype(np.float32))
    np.save(tmp_path / "a.npy", LABELS)
    rois = read_rois(tmp_path / name, FIELD)
    assert [roi.name for roi in rois] == ["2", "7", "300"]
    assert pixels_of(rois) == [np.argwhere(n == LABELS).tolist() for n in (2, 7, 300)]


def test_each_piece_of_a_black_and_white_mask_is_a_cell(tmp_path):
    np.save(tmp_path / "a.npy", 255 * (LABELS > 0))
    assert [len(roi.pixels) for roi in read_rois(tmp_path / "a.npy", FIELD)] == [21, 24]


def test_a_stack_of_labels_has_an_image_for_each_plane(tmp_path):
    np.save(tmp_path / "a.npy", [LABELS, LABELS * (LABELS == 7)])
    assert [roi.name for roi in read_rois(tmp_path / "a.npy", FIELD, 1, 2)] == ["7"]
    with pytest.raises(ValueError, match="2 planes, but the movie has one"):
        read_rois(tmp_path / "a.npy", FIELD)
    np.save(tmp_path / "a.npy", LABELS)
    with pytest.raises(ValueError, match="does not say which plane"):
        read_rois(tmp_path / "a.npy", FIELD, 1, 2)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (LABELS.T, "30 rows and 70 columns"),
        (np.dstack([LABELS] * 3), "no colours"),
        (LABELS / 7, "must be whole"),
        (np.random.default_rng(0).poisson(20, FIELD), "not a label image"),
        (LABELS == 0, "background must be 0"),
        (LABELS + 1, "background must be 0"),
        (0 * LABELS, "no outlines"),
    ],
)
def test_other_images_are_refused(tmp_path, image, message):
    np.save(tmp_path / "a.npy", image)
    with pytest.raises(ValueError, match=message):
        read_rois(tmp_path / "a.npy", FIELD)


@pytest.mark.parametrize(("name", "message"), [("a_seg.npy", "From Cellpose"), ("a.npy", "object")])
def test_pickled_labels_are_not_opened(tmp_path, name, message):
    np.save(tmp_path / name, {"masks": LABELS})
    with pytest.raises(ValueError, match=message):
        read_rois(tmp_path / name, FIELD)


def test_outlines_of_another_plane_are_refused(tmp_path):
    (tmp_path / "a.json").write_text('[{"coordinates": [[1, 2]], "plane": 2}]')
    assert len(read_rois(tmp_path / "a.json", FIELD, plane=2)) == 1
    with pytest.raises(ValueError, match="no outlines in plane 1, only in 2"):
        read_rois(tmp_path / "a.json", FIELD, plane=1)


@pytest.mark.parametrize("suffix", [".zip", ".roi", ".json", ".h5", ".tif", ".png", ".npy", ".txt"])
@pytest.mark.parametrize("content", [b"", b"Iout and then nonsense"])
def test_a_damaged_file_is_refused_by_name(tmp_path, suffix, content):
    (tmp_path / f"broken{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match="broken"):
        read_rois(tmp_path / f"broken{suffix}", FIELD)


def test_regions_keep_their_order_names_and_weights(tmp_path):
    entries = [
        {"id": 9, "coordinates": [[2, 60], [1, 60], [2, 60]], "weights": [0.5, 1, 0.5]},
        {"id": 1, "name": "big\0", "coordinates": [[3, 4]], "score": 2.5},
        {"name": None, "location": [10.5, 65]},
    ]
    (tmp_path / "a.json").write_text(json.dumps(entries), encoding="utf-8-sig")
    first, second, clicked = rois = read_rois(tmp_path / "a.json", FIELD)
    assert [roi.name for roi in rois] == ["9", "big", "2"]
    assert pixels_of(rois) == [[[1, 60], [2, 60]], [[3, 4]], []]
    assert (first.weights.tolist(), second.score) == ([1, 0.5], 2.5)
    assert clicked.location.tolist() == [10.5, 65]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"coordinates": [[1, 2]], "weights": [1, 1]}, "weights"),
        ({"coordinates": [[1, 2]], "weights": [0]}, "positive"),
        ({"coordinates": [[60, 2]]}, "outside the field"),
        ({"location": [65, 10]}, "no pixel in the movie"),
        ({"location": "here"}, "location"),
    ],
)
def test_regions_that_do_not_fit_are_refused(tmp_path, entry, message):
    (tmp_path / "a.json").write_text(json.dumps([entry]))
    with pytest.raises(ValueError, match=message):
        read_rois(tmp_path / "a.json", FIELD)


def test_regions_round_trip(tmp_path):
    regions = [np.array([[1, 50], [2, 50]]), np.array([[3, 4]])]
    write_regions(tmp_path / "a.json", regions)
    assert [r.tolist() for r in read_regions(tmp_path / "a.json")] == [r.tolist() for r in regions]
    with pytest.raises(ValueError, match="row 1, column 50, outside the field of 64 rows and 48"):
        read_regions(tmp_path / "a.json", (64, 48))


@pytest.mark.parametrize(
    "content", [{}, [{"pixels": [[1, 2]]}], [{"coordinates": []}], [{"coordinates": [[1.5, 2]]}]]
)
def test_regions_of_another_form(tmp_path, content):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="coordinates"):
        read_regions(tmp_path / "a.json")
