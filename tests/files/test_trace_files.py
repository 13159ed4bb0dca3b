"""Traces as people really save them."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from chomp.io.traces import read_traces

NAMES = ["cell a", "B", "ç"]


@pytest.fixture
def table(calcium):
    return pd.DataFrame(calcium(300, 3).round(4), columns=NAMES)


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
    "padded title": lambda t: "Mouse 7,,\n,,\n" + plain(t),
    "padded below the times": lambda t: timed(t, np.arange(300) / 30) + ",,,\n,,,\n",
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
    "date and time": lambda t: plain(
        t.assign(Date="2024-01-01", Time=[f"0:{n // 60:02}:{n % 60:02}" for n in range(300)])
    ),
    "other times": lambda t: timed(t.assign(reward_time=(t.index // 40) ** 2), t.index / 30),
    "an index of two levels": lambda t: t.set_index([t.index // 100, t.index % 100]).to_csv(),
    "an index saved twice": lambda t: t.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "an empty first column": lambda t: "".join(f",{line}\n" for line in plain(t).splitlines()),
    "settings above": lambda t: "rate,30.5,\nmouse,7,\n" + plain(t),
    "rare remarks": lambda t: plain(t.assign(note=["puff, 3", *[""] * 299])),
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
    values = table.to_numpy()[:, :n_traces] / 3
    found = read(plain(pd.DataFrame(values), header=header, **options))
    np.testing.assert_allclose(found.values, values, rtol=1e-12)
    assert found.names == ["0", "1", "2"][:n_traces]


def test_whole_numbers_without_a_header_keep_their_first_frame(table, read):
    counts = (100 * table + 500).round().astype(int)
    np.testing.assert_array_equal(read(plain(counts, header=False)).values, counts)


@pytest.mark.parametrize("missing", ["", "NaN", "NA", "#N/A", "#DIV/0!", "#WERT!"])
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
    with pytest.raises(ValueError, match=r"looks transposed.*`transpose`"):
        read(text)
    found = read(text, transpose=True)
    np.testing.assert_array_equal(found.values, table)
    assert found.names == NAMES


@pytest.mark.parametrize("shape", [(300, 3), (2000, 150), (400, 200), (300, 300)])
def test_only_the_wrong_way_round_looks_transposed(calcium, tmp_path, shape):
    values, path = calcium(*shape), tmp_path / "traces.npy"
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
    with pytest.raises(ValueError, match="`dataset`"):
        read_traces(path)
    np.testing.assert_array_equal(read_traces(path, dataset="raw").values, table + 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a\nabout 1.25\n" + "2.5\n" * 20, "line 2: 'about 1.25' is not a number"),
        ("a\n1.5\n  \n" + "2.5\n" * 20, "line 3 is empty"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\nabout 3,5\n" + "1,2\n" * 20, "column 'a', line 2: 'about 3' is not a number"),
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


TABLES = Path(__file__).parent / "tables"
CLEAN = pd.read_csv(TABLES / "clean.csv").to_numpy()


def missing(rows):
    values = CLEAN.copy()
    values[rows] = np.nan
    return values


@pytest.mark.parametrize(
    ("name", "options", "expected", "names"),
    [
        ("comment_above_integers", {}, CLEAN[:, :2].round(), "0 1"),
        ("pandas_integers", {}, CLEAN[:, :2].round(), "0 1"),
        ("pandas_two_header_rows", {}, CLEAN, "0 1 2"),
        ("pandas_row_per_trace", {"transpose": True}, CLEAN, "0 1 2"),
        ("pandas_concatenated", {}, CLEAN, "a b c"),
        ("missing_at_both_ends", {}, missing(np.r_[:4, -5:0]), "a b c"),
        ("dates_with_gap", {}, missing(np.s_[100:130]), "a b c"),
        ("time_and_counter_with_gap", {}, missing(np.s_[100:130]), "a b c"),
        ("time_and_distance", {"columns": ["1-3"]}, CLEAN, "a b c"),
        ("inscopix", {}, CLEAN, "C000 C001 C002"),
        ("imagej_multi_measure", {}, CLEAN, "Mean1 Mean2 Mean3"),
        ("imagej_labels", {}, CLEAN, "Mean1 Mean2 Mean3"),
        ("excel_thousands", {"decimal": "."}, (4 * CLEAN).round(), "a b c"),
        ("title_above_integers", {"decimal": ".", "time_column": "0"}, CLEAN[:, :1] // 1, "1"),
        ("starts_with_zero", {}, np.loadtxt(TABLES / "starts_with_zero.csv")[:, None], "0"),
        ("time_and_distance", {}, None, "a b c distance_cm"),
        ("rising_trace", {}, np.load(TABLES / "rising_trace.npy"), "0 1 2"),
        ("matlab_v7", {}, CLEAN, "0 1 2"),
    ],
)
def test_other_programs_tables(name, options, expected, names):
    found = read_traces(next(TABLES.glob(f"{name}.*")), **options)
    assert (len(found.values), found.names) == (300, names.split())
    if expected is not None:
        np.testing.assert_allclose(found.values, expected, atol=1e-3)
    assert len(found.breaks) == (name == "pandas_concatenated")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("title_above_integers", {}, "decimals or separate two columns. Give `decimal`"),
        ("title_above_integers", {"decimal": "."}, "Give `time_column` as '0'"),
        ("excel_thousands", {}, "decimals or thousands. Give `decimal`"),
        ("imagej_row_per_roi", {}, "3 traces share its rows"),
        ("pandas_row_per_trace", {}, "`transpose`"),
        ("clean", {"columns": ["d"]}, "names 'd', but the columns are a, b, c"),
        ("clean", {"time_column": "a"}, "'a' is taken for a clock, but does not rise"),
    ],
)
def test_two_readings_are_refused_with_the_way_out(name, options, message):
    with pytest.raises(ValueError, match=message):
        read_traces(TABLES / f"{name}.csv", **options)


def test_columns_that_describe_a_row_of_frames_are_no_frames(table, read):
    rows = table.T.assign(x=3.5, y=7.5)[["x", "y", *range(300)]].rename_axis("cell")
    np.testing.assert_array_equal(read(rows.to_csv(), transpose=True).values, table)


def test_a_rising_first_column_is_whatever_the_user_says(table, read):
    text = plain(table.assign(x=np.arange(300.0) ** 1.01)[["x", *NAMES]])
    assert read(text, time_column="x").names == NAMES
    assert read(text, time_column="none").names == ["x", *NAMES]


@pytest.mark.parametrize("order", [["frame", "cell"], ["cell", "frame"]])
@pytest.mark.parametrize("label", ["cell", "who"])
def test_a_row_for_each_trace_and_frame_is_refused(table, read, order, label):
    long = table.rename_axis("frame").reset_index().melt("frame", var_name="cell")
    with pytest.raises(ValueError, match="`columns`"):
        read(plain(long.sort_values(order).rename(columns={"cell": label})))


@pytest.mark.parametrize(("decimal", "separator"), [(".", ","), (",", ";")])
def test_grouped_thousands(table, read, decimal, separator):
    marks = str.maketrans(".,", ".," if decimal == "." else ",.")
    values = (table * 1000 + 3000).round()
    for places, options in ((1, {}), (0, {"decimal": decimal})):
        text = plain(values.map(f"{{:,.{places}f}}".format), sep=";").translate(marks)
        text = plain(pd.read_csv(io.StringIO(text), sep=";", dtype=str), sep=separator)
        np.testing.assert_array_equal(read(text, **options).values, values)
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(text)


def test_thousands_that_begin_late_in_a_long_file_leave_the_decimals_alone(read):
    found = read("a;b\n" + "499,966;0,5\n" * 300_000 + "1.024,5;0,5\n")
    assert found.values[[0, -2, -1], 0].tolist() == [499.966, 499.966, 1024.5]


def test_numbers_above_whole_numbers_are_names_or_a_frame_as_the_user_says(table, read):
    counts = (100 * table + 5000).round().astype(int).set_axis([12, 40, 7], axis=1)
    with pytest.raises(ValueError, match="`header` for names, or `no_header`"):
        read(plain(counts))
    assert read(plain(counts), header=True).names == ["12", "40", "7"]
    assert len(read(plain(counts), header=False).values) == 301


def test_trials_become_breaks(table, read):
    found = read(timed(table, np.arange(300) % 100 / 30), columns=NAMES)
    assert (found.breaks, len(found.values)) == ([100, 200], 300)
    assert found.time_step == pytest.approx(1 / 30)


def test_late_stamps_are_not_missing_frames_but_many_drops_are(table, read):
    late = np.arange(300) + 0.9 * (np.arange(300) % 50 == 7)
    assert len(read(timed(table, late / 30)).values) == 300
    kept = np.arange(300)[np.arange(300) % 6 != 3]
    assert len(read(timed(table.iloc[kept], kept / 30)).values) == 300


@pytest.mark.parametrize("shape", [(1000, 30), (3000, 400), (500, 450), (400, 1500)])
@pytest.mark.parametrize("noise_std", [0.3, 2, 10])
def test_noisy_rows_of_cells_are_never_taken_for_frames(calcium, tmp_path, rng, shape, noise_std):
    values = calcium(*shape, noise_std) * rng.uniform(5, 40, shape[1])
    np.save(tmp_path / "F.npy", (values + rng.uniform(100, 900, shape[1])).T)
    with pytest.raises(ValueError, match="looks transposed"):
        read_traces(tmp_path / "F.npy")


def test_an_nwb_series_of_traces(calcium, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    from pynwb.testing.mock.file import mock_NWBFile
    from pynwb.testing.mock.ophys import mock_RoiResponseSeries

    nwb, values = mock_NWBFile(), calcium(12, 15)
    mock_RoiResponseSeries(data=values, conversion=2.0, nwbfile=nwb)
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(nwb)
    np.testing.assert_allclose(read_traces(tmp_path / "a.nwb").values, 2 * values)


def test_a_suite2p_folder(calcium, tmp_path):
    plane = tmp_path / "suite2p/plane0"
    plane.mkdir(parents=True)
    arrays = {
        "F": calcium(20, 30).T,
        "Fneu": calcium(20, 30, seed=1).T,
        "iscell": np.c_[np.arange(30) % 10 == 4, np.ones(30)],
    }
    for name, values in arrays.items():
        np.save(plane / name, values)
    savemat(plane / "Fall.mat", arrays)
    (plane / "stat.npy").write_text("never opened")
    for path in (tmp_path, plane.parent, plane, plane / "Fall.mat"):
        found = read_traces(path)
        np.testing.assert_allclose(found.values.T, (arrays["F"] - 0.7 * arrays["Fneu"])[4::10])
        assert found.names == ["4", "14", "24"]
    np.testing.assert_array_equal(read_traces(plane / "F.npy").values, arrays["F"].T)
    (tmp_path / "suite2p/plane1").mkdir()
    np.save(tmp_path / "suite2p/plane1/F.npy", arrays["F"])
    with pytest.raises(ValueError, match="plane0, plane1"):
        read_traces(tmp_path)


def as_pandas(frame, rng):
    separator, decimal = [(",", "."), ("\t", "."), (";", ",")][rng.integers(3)]
    index = rng.choice(["none", "numbers", "time", "dates"])
    if index == "time":
        frame = frame.set_axis(pd.Index(np.arange(len(frame)) / 30, name="time"))
    elif index == "dates":
        frame = frame.set_axis(pd.date_range("2024", periods=len(frame), freq="50ms"))
    header = rng.random() < 0.8
    return frame.to_csv(sep=separator, decimal=decimal, index=index != "none", header=header)


def as_numpy(frame, rng):
    text, separator = io.StringIO(), str(rng.choice([" ", ",", "\t"]))
    header = rng.choice(["", "mouse 1", separator.join(map(str, frame))])
    form = str(rng.choice(["%.18e", "%.15g", "%24.15f"]))
    np.savetxt(text, frame, form, separator, header=str(header))
    return text.getvalue()


def as_excel(frame, rng):
    separator, decimal = [(",", "."), (";", ",")][rng.integers(2)]
    options = {"sep": separator, "decimal": decimal, "lineterminator": "\r\n"}
    has_title = frame.shape[1] > 1 and rng.random() < 0.5
    title = ("Mouse 1" + separator * (frame.shape[1] - 1) + "\r\n") * has_title
    return "\N{BOM}" + title + plain(frame, float_format="%.15g", **options)


def as_imagej(frame, rng):
    measures = [["Mean"], ["Area", "Mean", "Min", "Max"]][rng.integers(2)]
    columns = {" ": frame.index + 1}
    if rng.random() < 0.5:
        columns["Label"] = [f"1 day.tif:{n}" for n in columns[" "]]
    for n, name in enumerate(frame, 1):
        columns |= {f"{each}{n}": frame[name] if each == "Mean" else 80 for each in measures}
    return plain(pd.DataFrame(columns), sep=rng.choice([",", "\t"]), na_rep="NaN")


def random_table(calcium, rng):
    values = calcium(rng.choice([20, 60, 450]), rng.choice([1, 2, 3, 12]), seed=rng)
    values = values * rng.choice([1, 30, 3000]) + rng.choice([0, 500])
    frame = pd.DataFrame(values.round(rng.choice([0, 1, 3, 15])))
    if rng.random() < 0.3:
        frame = frame.round().astype(int)
    elif rng.random() < 0.5:
        frame = frame.mask(rng.random(frame.shape) < 0.05)
        frame.iloc[rng.choice([slice(3), slice(7, 10), slice(-3, None)])] = np.nan
    return frame.add_prefix("cell_") if rng.random() < 0.6 else frame


@pytest.mark.parametrize("write", [as_pandas, as_numpy, as_excel, as_imagej])
def test_any_table_reads_back_equal_or_is_refused(calcium, read, write):
    n_tables, n_refused = 150, 0
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        frame = random_table(calcium, rng)
        try:
            found = read(text := write(frame, rng))
        except ValueError as error:
            assert "`" in str(error), f"seed {seed} names no way out"
            n_refused += 1
            continue
        message = f"seed {seed}: {text[:120]!r}"
        np.testing.assert_allclose(found.values, frame, 1e-12, 1e-12, err_msg=message)
    assert n_refused < n_tables / 4
