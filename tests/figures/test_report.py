"""The report page, in a real browser."""

import pytest

from chomp.studies.report.page import write_report
from chomp.studies.report.tables import rounded

WINDOW = {"width": 1280, "height": 720}


@pytest.fixture
def page(made_up, browser, tmp_path):
    def fails(trials):
        return (trials["label"] == "<i>other</i>") & (trials["trial"] < 2)

    sweeps = {
        "grid": made_up({"n_frames": [10, 100]}, ["refit", "<i>other</i>"], fails=fails),
        "pdf.only": made_up(methods=["refit"], n_trials=1),
    }
    tall = {"name": "tall", "y": "aurc", "height_mm": 270, "title": "Figure 1", "caption": "Ours."}
    sweeps["grid"].draw(tall, formats="svg")
    sweeps["pdf.only"].draw(formats="pdf")
    write_report(sweeps, tmp_path / "report.html", "study")
    page = browser.new_page(viewport=WINDOW, offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    page.sweeps = sweeps
    yield page
    page.close()


def test_each_figure_shows_whole_beside_its_caption(page):
    figures = page.locator("figure").all()
    assert [figure.locator("h3").inner_text() for figure in figures] == [
        "Figure 1",
        *["Summary"] * 2,
    ]
    assert figures[0].locator("p").first.inner_text().startswith("Ours. Means with 95%")
    for figure in figures:
        page.click(f"nav a[href='#{figure.get_attribute('id')}']")
        picture, caption = (figure.locator(tag).bounding_box() for tag in ("img", "figcaption"))
        assert figure.locator("img").evaluate("image => image.naturalWidth") > 0
        assert 0 <= picture["y"] < picture["y"] + picture["height"] <= WINDOW["height"]
        assert caption["x"] >= picture["x"] + picture["width"]
        assert caption["y"] == pytest.approx(picture["y"], abs=1)
    figures[0].locator("img").click()
    assert figures[0].locator("img").bounding_box()["height"] > 1.5 * WINDOW["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= WINDOW["width"]


def test_tables_settings_and_failures_are_on_the_page_as_text(page):
    text = " ".join(page.locator("#grid").inner_text().split())
    row = page.sweeps["grid"].table("summary").iloc[1]
    assert f"10 <i>other</i> 6 2 {row['mean']:.3f} [{row['lower']:.3f}, {row['upper']:.3f}]" in text
    assert "Failed trials: 4" in text and "<i>other</i> ValueError: too <faint> 4 0 0" in text
    assert "Differences from refit" in text and "rank them by the figures" in text
    assert "note: <b>bold</b>" in text
    assert page.locator("main i").count() == 0


def test_rounding():
    numbers = [0.9, 0.81449, -0.000123456, 12.345, 1234.5678, 0, float("nan")]
    assert list(map(rounded, numbers)) == ["0.900", "0.814", "−0.000123", "12.3", "1,235", "0", ""]
