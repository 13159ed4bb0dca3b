"""Traces as people really save them."""

import h5py
import numpy as np
import pandas as pd
import pytest

from chomp.io.traces import read_traces

NAMES = ["cell a", "B", "ç"]


@pytest.fixture
def table(calcium):
    return pd.DataFrame(calcium(300, 3).traces.round(4), columns=NAMES)


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "traces.CSV").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_traces(tmp_path / "traces.CSV", **options)

    return read_text


def plain(table, **options):
    return table.to_csv(index=False, **options)


def with_line(text, index, line):
    lines = text.splitlines()
    return "\n".join([*lines[:index], line, *lines[index:]])


def timed(table, times):
    return plain(table.set_index(pd.Index(times, name="Time (s)")).reset_index())


SAME = {
    "plain": plain,
    "tabs": lambda t: plain(t, sep="\t"),
    "spaces": lambda t: plain(t, sep=" "),
    "decimal commas": lambda t: plain(t, sep=";", decimal=","),
    "Windows": lambda t: "\N{BOM}" + plain(t, lineterminator="\r\n"),
    "quoted": lambda t: plain(t, quoting=1),
    "title": lambda t: "Mouse 7, day 2\n\n" + plain(t),
    "padded title": lambda t: "Mouse 7,,\n,,\n" + plain(t) + ",,\n,,\n",
    "comment": lambda t: with_line(plain(t), 9, "# the lamp flickered"),
    "blank line": lambda t: with_line(plain(t), 9, "  "),
    "units": lambda t: with_line(plain(t), 1, "%,%,-"),
    "trailing separator": lambda t: plain(t, lineterminator=",\n"),
    "row numbers": lambda t: t.to_csv(),
    "row numbers of R": lambda t: t.to_csv(index_label=False),
    "times": lambda t: timed(t, np.arange(300) / 30),
    "times rounded to 0.01": lambda t: timed(t, (np.arange(300) / 70).round(2)),
    "times that stand still": lambda t: timed(t, (np.arange(300) / 30).round(1)),
    "dates": lambda t: timed(t, pd.date_range("2024-01-01", periods=300, freq="100ms")),
    "remarks": lambda t: plain(t.assign(state="awake")),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_same_traces(table, read, form):
    found = read(SAME[form](table))
    np.testing.assert_array_equal(found.values, table)
    assert found.names == NAMES


@pytest.mark.parametrize("n_traces", [1, 3])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_numbered_and_absent_headers(table, read, n_traces, header, options):
    values = table.to_numpy()[:, :n_traces]
    found = read(plain(pd.DataFrame(values), header=header, **options))
    np.testing.assert_array_equal(found.values, values)
    assert found.names == ["0", "1", "2"][:n_traces]


def test_whole_numbers_without_a_header_keep_their_first_frame(table, read):
    counts = (100 * table + 500).round().astype(int)
    np.testing.assert_array_equal(read(plain(counts, header=False)).values, counts)


@pytest.mark.parametrize("missing", ["", "NaN", "NA", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("n_traces", [1, 3])
def test_missing_values_keep_their_place(table, read, missing, n_traces):
    table.iloc[0, 0] = table.iloc[40:45] = np.nan
    table = table.iloc[:, :n_traces]
    np.testing.assert_array_equal(read(plain(table, na_rep=missing)).values, table)


def test_frames_that_the_clock_skips_are_missing(table, read):
    kept = np.delete(np.arange(300), np.s_[100:112])
    found = read(timed(table.iloc[kept], kept / 30))
    table.iloc[100:112] = np.nan
    np.testing.assert_array_equal(found.values, table)
    assert found.time_step == pytest.approx(1 / 30)


def test_repeated_names_stay_apart(table, read):
    assert read(plain(table, header=["a", "a", "b"])).names == ["a", "a (1)", "b"]


@pytest.mark.parametrize("header", [True, False])
def test_a_transposed_file_is_refused_until_the_user_says_so(table, read, header):
    text = table.T.to_csv(header=header)
    with pytest.raises(ValueError, match=r"looks transposed.*--transpose"):
        read(text)
    found = read(text, transpose=True)
    np.testing.assert_array_equal(found.values, table)
    assert found.names == NAMES


@pytest.mark.parametrize("shape", [(300, 3), (2000, 150), (200, 400), (60, 500)])
def test_only_the_wrong_way_round_looks_transposed(calcium, tmp_path, shape):
    values, path = calcium(*shape).traces, tmp_path / "traces.npy"
    np.save(path, values)
    np.testing.assert_array_equal(read_traces(path).values, values)
    np.save(path, values.T)
    with pytest.raises(ValueError, match="looks transposed"):
        read_traces(path)
    assert read_traces(path, transpose=False).values.shape == shape[::-1]


def test_hdf5_keeps_names_and_asks_which_dataset(table, tmp_path):
    path = tmp_path / "traces.h5"
    with h5py.File(path, "w") as file:
        file.update(dff=table.to_numpy(), time=np.arange(300), names=NAMES)
    assert read_traces(path).names == NAMES
    with h5py.File(path, "a") as file:
        file["raw"] = table.to_numpy() + 1
    with pytest.raises(ValueError, match="--dataset"):
        read_traces(path)
    np.testing.assert_array_equal(read_traces(path, dataset="raw").values, table + 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\nabout 3,5\n" + "1,2\n" * 20, "line 2, column 1: 'about 3' is not a number"),
        ("a,b\n" + "1.5,2\n" * 20 + "1.5\n", "line 22 has 1 cells"),
        ("a\n1.5\n\n" + "2.5\n" * 20, "line 3 is empty"),
        ("a\tb\n" + "1,024\t998\n" * 20, "decimals or thousands"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubtful_text_is_refused_by_name(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_movie_and_a_pickle_are_refused(tmp_path):
    np.save(tmp_path / "movie.npy", np.zeros((20, 4, 4)))
    np.save(tmp_path / "objects.npy", np.array([{}] * 20))
    with pytest.raises(ValueError, match="chomp cells"):
        read_traces(tmp_path / "movie.npy")
    with pytest.raises(ValueError, match="not real numbers"):
        read_traces(tmp_path / "objects.npy")
