"""The page, driven in a real browser, as a whole recording and as one past the size limits."""

import json
import re

import numpy as np
import pytest

from chomp.io.cells_file import CellsFile
from chomp.io.rois import read_rois
from chomp.recording.page import contents
from chomp.recording.page.overview import write_overview
from chomp.recording.page.render import write_page

SMALL = 1e-4  # the scale of ΔF/F, as with a large detector offset
GAP_COLOUR = [0xEC, 0xE7, 0xDC, 0xFF]


def page_of(cells_file):
    with CellsFile(cells_file) as results:
        write_page(results, cells_file.with_name("report.html"))
    return cells_file.with_name("report.html")


@pytest.fixture(scope="module", params=["whole", "past the limits"])
def report(request, known, tmp_path_factory):
    cells_file = known.write(tmp_path_factory.mktemp("page"), trials=True, scale=SMALL)
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "whole":
            budgets = {"SERIES_BYTES": 16_080, "MAX_EVENTS": 20, "MAX_IMAGE_PIXELS": 600}
            for name, budget in (budgets | {"MAX_MOTION_BINS": 50}).items():
                patch.setattr(contents, name, budget)
        return page_of(cells_file)


@pytest.fixture
def page(open_page, report):
    return open_page(report)


def on_plot(page, canvas, frame):
    """Return the place on the screen of a frame in a plot."""
    box = page.locator(canvas).bounding_box()
    x = page.locator(canvas).evaluate("(canvas, frame) => canvas.plot.x(frame)", int(frame))
    return box["x"] + x, box["y"] + 40


def zoom_to(page, first, last):
    page.mouse.move(*on_plot(page, "#trace", first))
    page.mouse.down()
    page.mouse.move(*on_plot(page, "#trace", last), steps=2)
    page.mouse.up()


def colours_at(page, frame):
    """Return the colours in the column of the trace's canvas at a frame."""
    script = """(frame) => {
        const { x, pen, height } = $("trace").plot;
        return [...pen.getImageData(x(frame), MARGIN.top, 1, height).data];
    }"""
    return np.unique(np.reshape(page.evaluate(script, frame), (-1, 4)), axis=0).tolist()


def column(page, number):
    return page.locator(f"#rows td:nth-child({number})").all_inner_texts()


def selected(page):
    return int(page.locator("tr[aria-selected] td").first.inner_text())


def test_names_and_warnings_are_shown_as_text(known, page):
    assert page.inner_text("h1") == known.name
    assert page.inner_text("#cell-name") == "Cell 0 “=name <i>”"
    assert page.inner_text("#warnings") == "Frames are dim: give dark_level <b>."
    assert page.locator("#images button").all_inner_texts()[:3] == [
        "Mean",
        "Maximum",
        "Correlation",
    ]


def test_the_page_says_when_it_holds_less_than_all(page, request):
    limits = "The page holds the range of every 3 frames. Each cell shows its 1 largest events."
    assert page.inner_text("#trace-note").startswith(limits) == ("limits" in request.node.name)


def test_excluded_frames_are_shaded_and_named_and_no_bounds_cross_them(page):
    assert page.inner_text("#gap-note") == "Shaded: excluded frames 100–149; outlying frames 350."
    assert colours_at(page, 102) == [GAP_COLOUR]
    assert GAP_COLOUR not in colours_at(page, 97)
    page.mouse.move(*on_plot(page, "#trace", 120))
    assert page.inner_text("#tip").endswith("trial 0 · excluded 100–149")
    # Nor does the shading merely hide a ramp: without it, only the grey of the grid is there.
    page.evaluate("plane.gaps = []; drawPlots()")
    assert all(blue - red < 15 for red, _, blue, _ in colours_at(page, 125))


def test_pointing_at_an_event_gives_its_time_amplitude_and_bounds(page, report):
    with CellsFile(report.with_name("cells.h5")) as results:
        events = results.events
    page.keyboard.press("ArrowRight")
    largest = np.argmax(events["amplitude"] * (events["cell"] == 1))
    for canvas in ("#trace", "#spikes"):
        page.mouse.move(*on_plot(page, canvas, events["frame"][largest] + 1))
        pattern = r"Event at (\S+) s.*\namplitude (\S+) ΔF/F, 90% bounds (\S+) to (\S+)"
        shown = re.fullmatch(pattern, page.inner_text("#tip")).groups()
        names = ("time_s", "amplitude", "amplitude_lower", "amplitude_upper")
        assert list(map(float, shown)) == pytest.approx(
            [events[n][largest] for n in names], rel=5e-3
        )


def test_small_values_keep_their_digits(page):
    peaks = np.array(column(page, 9)[:3], float)
    np.testing.assert_allclose(peaks, SMALL * np.array([1, 2, 3]), rtol=0.06)


def test_zooming_rescales_a_trace_and_a_double_click_resets_it(page):
    limits = "[$('trace').plot.high, view.first, view.last]"
    whole = page.evaluate(limits)
    assert whole == [pytest.approx(SMALL, rel=0.15), 0, 399]
    zoom_to(page, 260, 340)
    high, *frames = page.evaluate(limits)
    assert 0.04 * SMALL < high < 0.1 * SMALL
    assert frames == pytest.approx([260, 340], abs=1)
    page.locator("#raster").dblclick()
    assert (page.evaluate(limits), selected(page)) == (whole, 0)


def test_a_zoomed_image_follows_the_selection_and_a_double_click_only_resets_it(
    known, on_field, page
):
    page.mouse.click(*on_field(page, *known.corners[10] + 1))
    assert selected(page) == 10
    page.mouse.wheel(0, -600)
    page.wait_for_function("() => camera.zoom > 2")
    page.locator("#rows tr").nth(2).click()
    page.keyboard.press("ArrowRight")
    assert page.evaluate("[camera.row, camera.column]") == list(known.corners[3] + 1.5)
    box = page.locator("#field").bounding_box()
    beside = (
        box["x"] + box["width"] / 2 + 3 * page.evaluate("fieldScale()"),
        box["y"] + box["height"] / 2,
    )
    page.mouse.move(*beside)
    assert page.inner_text("#tip") == "Cell 4"
    page.mouse.dblclick(*beside)
    assert (page.evaluate("camera.zoom"), selected(page)) == (1, 3)


def test_sorting_by_signal_to_noise_keeps_the_selection(page):
    page.locator("#rows tr").nth(6).click()
    page.get_by_role("button", name="S/N").click()
    ratios = list(map(float, column(page, 7)))
    assert ratios == sorted(ratios, reverse=True)
    assert int(column(page, 1)[0]) % 3 == 2  # the cells with the largest events
    assert selected(page) == 6


def test_hiding_silent_cells_hides_their_rows_and_the_keys_pass_them(known, page):
    page.locator("#rows tr").nth(17).click()
    page.uncheck("#show-silent")
    assert column(page, 5) == ["active"] * known.n_active
    assert (selected(page), page.evaluate("$('raster').plot.high")) == (14, known.n_active)
    page.keyboard.press("ArrowRight")
    assert selected(page) == 0
    page.uncheck("#show-active")
    assert page.inner_text("#cell-name") == "All cells are hidden"
    assert "A silent cell shows in the images, but has no event" in page.inner_text("body")
    assert "X reject or restore" in page.inner_text("#keys")


def test_the_motion_that_is_left_and_the_clip_are_shown(page):
    assert page.inner_text("#motion-note").endswith("residual motion 0.25 pixels")
    assert page.evaluate("[$('before').naturalHeight, $('after').naturalWidth]") == [5 * 30, 70]
    page.click("#play")
    page.wait_for_function("() => $('clip-frame').textContent.includes('frame 9')")


def test_the_saved_file_has_the_changes_and_all_else_exactly(
    known, on_field, page, report, tmp_path
):
    page.get_by_role("button", name="S/N").click()  # the table's order is not the file's
    for cell in (4, 9, 9):
        page.mouse.click(*on_field(page, *known.corners[cell] + 1))
        page.keyboard.press("x")
    page.keyboard.press("a")
    page.mouse.dblclick(*on_field(page, 2, 60))
    page.mouse.click(*on_field(page, 5, 50))
    page.get_by_role("button", name="Remove").click()
    page.mouse.click(*on_field(page, 25, 10))
    assert page.inner_text("#changes") == "1 rejected, 1 added; not saved"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "curated.json")
    assert "chomp refresh . --rois curated.json" in page.inner_text("#rerun")

    *kept, added = read_rois(tmp_path / "curated.json", known.field)
    assert (added.name, *added.location) == (
        "added-1",
        pytest.approx(25, abs=0.2),
        pytest.approx(10, abs=0.2),
    )
    before = read_rois(report.with_name("cells.h5"), known.field)
    np.testing.assert_equal(
        [vars(roi) for roi in kept], [vars(roi) for roi in before[:4] + before[5:]]
    )


def test_all_planes_are_on_one_page_and_in_one_saved_file(known, on_field, open_page, tmp_path):
    page = open_page(page_of(known.write(tmp_path, (2, 0, 3))))
    page.keyboard.press("x")
    page.keyboard.press("p")
    assert page.inner_text("#cell-name") == "No cells were found"
    page.click("#add")
    page.mouse.click(*on_field(page, 25, 10))
    page.get_by_role("button", name="Plane 2 · 3 cells").click()
    assert column(page, 1) == ["2", "3", "4"]
    with page.expect_download() as download:
        page.click("#save")
    saved = [
        (entry["plane"], entry["name"]) for entry in json.loads(download.value.path().read_text())
    ]
    assert saved == [(0, "1"), (1, "added-1"), (2, known.names[0]), (2, "1"), (2, "2")]


def test_the_overview_shows_each_recording_and_links_to_it(known, open_page, tmp_path):
    folders = {"<one>": tmp_path / "a #1", "two": tmp_path / "b"}
    for folder, n_cells in zip(folders.values(), [(20,), (0, 3)], strict=True):
        folder.mkdir()
        page_of(known.write(folder, n_cells))
    write_overview(folders, tmp_path / "overview.html", {"three": "no <frames>"})
    page = open_page(tmp_path / "overview.html")
    assert page.inner_text("h1") == "3 recordings: 2 with warnings, 1 failed"
    failed, first, _ = page.locator("section").all_inner_texts()
    assert failed.split("\n") == ["three", "Failed: no <frames>"]
    assert "residual motion 0.25 pixels" in first
    assert "give dark_level <b>." in first
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [320, 320]
    page.get_by_role("link", name="<one>").click()
    assert page.inner_text("h1") == known.name
