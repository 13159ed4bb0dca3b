from pathlib import Path

import h5py
import numpy as np
import pytest

import chomp

RELEASED = Path(__file__).parents[1] / "released" / "sources.h5"


@pytest.mark.parametrize(
    "method", [chomp.localise_refit, chomp.localise, chomp.localise_group_lasso]
)
def test_a_saved_result_loads_as_it_was(method, tmp_path):
    scene = chomp.simulate(n_frames=100, background=50, n_dropped_frames=1, n_hot_pixels=1)
    found = method(scene.frames(), scene.basis)
    found.save(tmp_path / "sources.h5")
    loaded = chomp.load(tmp_path / "sources.h5")
    assert type(loaded) is type(found)
    as_dicts = (vars(each) | {"allowances": vars(each.allowances)} for each in (loaded, found))
    np.testing.assert_equal(*as_dicts)
    assert list(loaded.to_frame()) == ["source", "position", "score", "subpixel_position"]
    assert len(loaded.plot().axes) == 1


def test_the_first_releases_file_opens_whole():
    loaded = chomp.load(RELEASED)
    with h5py.File(RELEASED) as file:
        assert file.attrs["format_version"] == 1
        for name, stored in file.items():
            np.testing.assert_array_equal(getattr(loaded, name), stored[()])
    np.testing.assert_array_equal(loaded.positions, loaded.locations)
    assert loaded.settings["method"] == "refit"
    assert loaded.time_courses.shape == (30, 2, 2)


def test_a_newer_format_is_refused(tmp_path):
    with h5py.File(tmp_path / "sources.h5", "w") as file:
        file.attrs.update(format="chomp sources", format_version=99)
    with pytest.raises(ValueError, match="later release"):
        chomp.load(tmp_path / "sources.h5")
