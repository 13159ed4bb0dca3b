"""The rule behind every folder of results: nothing of the user's is lost, and nothing is mixed."""

import errno
import itertools
import json
import os
import signal
from pathlib import Path

import pytest

from chomp.io.atomic import RECORD, atomic_file, output_folder

NAMES = ["cells.h5", "events.csv", "suite2p/plane0/iscell.npy", "suite2p/plane0/stat.npy"]


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(folder, text, names=NAMES, **options):
    """Write one set of results, and return what the user was told."""
    told = []
    options = {"writer": "cells", "overwrite": True} | options
    with output_folder(folder, report=told.append, **options) as scratch:
        fill(scratch, dict.fromkeys(names, text))
    return "".join(told)


def entries(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != RECORD]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_unchanged_results_are_replaced_and_stale_ones_go(tmp_path):
    run(tmp_path, "old")
    assert run(tmp_path, "new", NAMES[:1]) == ""
    assert entries(tmp_path) == [RECORD, "cells.h5"]
    assert contents(tmp_path) == {"cells.h5": "new"}


def test_added_files_stay_and_edited_ones_are_set_aside_with_their_neighbours(tmp_path):
    run(tmp_path, "old")
    added = {"notes.txt": "a", "suite2p/plane0/notes.txt": "b", "suite2p/plane1/F.npy": "c"}
    fill(tmp_path, added | {"suite2p/plane0/iscell.npy": "cur"})
    told = run(tmp_path, "new")
    assert contents(tmp_path) == added | dict.fromkeys(NAMES, "new") | {
        "set-aside-1/suite2p/plane0/iscell.npy": "cur",
        "set-aside-1/suite2p/plane0/stat.npy": "old",
    }
    assert "set-aside-1" in told
    assert "iscell.npy" in told

    fill(tmp_path, {"suite2p/plane0/iscell.npy": "again"})
    assert "set-aside-2" in run(tmp_path, "newer")
    assert contents(tmp_path)["set-aside-1/suite2p/plane0/iscell.npy"] == "cur"


@pytest.mark.parametrize("record", [None, "", "[]", '{"sha256": {"cells": 3}}'])
def test_without_a_sound_record_nothing_is_deleted(tmp_path, record):
    old = dict.fromkeys([*NAMES, "cells.nwb"], "old")
    fill(tmp_path, old | ({} if record is None else {RECORD: record}))
    run(tmp_path, "new", optional=["cells.nwb"])
    assert contents(tmp_path / "set-aside-1") == old


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    out = tmp_path / "out"
    run(out, "old")
    fill(tmp_path, {"other.txt": "old"})
    record = json.loads((out / RECORD).read_text())
    record["sha256"]["cells"]["../other.txt"] = record["sha256"]["cells"]["cells.h5"]
    (out / RECORD).write_text(json.dumps(record))
    run(out, "new")
    assert (tmp_path / "other.txt").exists()


def test_an_input_is_set_aside_though_it_is_an_unchanged_result(tmp_path):
    run(tmp_path, "old")
    assert "cells.h5" in run(tmp_path, "new", inputs=[tmp_path / "suite2p/../cells.h5"])
    assert (tmp_path / "set-aside-1/cells.h5").read_text() == "old"


def test_another_writers_results_are_not_stale(tmp_path):
    run(tmp_path, "cells")
    run(tmp_path, "spikes", ["events.csv"], writer="deconvolve")
    expected = {"events.csv": "spikes", "set-aside-1/events.csv": "cells"}
    assert contents(tmp_path) == dict.fromkeys(NAMES, "cells") | expected
    run(tmp_path, "cells")
    assert contents(tmp_path / "set-aside-2") == {"events.csv": "spikes"}


def test_writing_nothing_withdraws_the_results(tmp_path):
    run(tmp_path / "out", "old")
    run(tmp_path / "out", "", [])
    assert entries(tmp_path) == []


def test_a_linked_subfolder_is_set_aside_and_what_it_leads_to_is_untouched(tmp_path):
    out = tmp_path / "out"
    run(out, "old")
    (out / "suite2p").rename(tmp_path / "elsewhere")
    (out / "suite2p").symlink_to("../elsewhere")
    run(out, "new")
    assert {(out / name).read_text() for name in NAMES} == {"new"}
    assert list(contents(tmp_path / "elsewhere").values()) == ["old", "old"]
    assert (out / "set-aside-1/suite2p").samefile(tmp_path / "elsewhere")


def test_a_folder_in_place_of_a_file_and_the_reverse_are_set_aside(tmp_path):
    mine = {"events.csv/a.txt": "a", "suite2p": "b"}
    fill(tmp_path, mine)
    run(tmp_path, "new")
    assert contents(tmp_path / "set-aside-1") == mine


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_run_is_refused_while_the_first_writes(tmp_path, overwrite):
    with output_folder(tmp_path / "out", writer="cells", overwrite=False) as scratch:
        fill(scratch, {"cells.h5": "first"})
        with pytest.raises(ValueError, match="another run"):
            run(tmp_path / "out", "second", overwrite=overwrite)
    assert contents(tmp_path / "out") == {"cells.h5": "first"}


def interrupt_move(monkeypatch, number, action):
    calls, rename = itertools.count(), Path.rename

    def interrupted(source, target):
        if next(calls) == number:
            action()
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def in_a_child(function):
    if (child := os.fork()) == 0:
        try:
            function()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("move", range(2 * len(NAMES)))
def test_a_kill_at_any_move_mixes_nothing_and_the_next_run_completes_it(
    tmp_path, monkeypatch, move
):
    run(tmp_path, "old")
    fill(tmp_path, {"suite2p/plane0/iscell.npy": "curated"})

    def killed_run():
        interrupt_move(monkeypatch, move, kill)
        run(tmp_path, "new")

    assert in_a_child(killed_run) == -signal.SIGKILL
    visible = {text for name, text in contents(tmp_path).items() if name in NAMES}
    assert visible == {"new"} or "new" not in visible

    with pytest.raises(ValueError, match="not empty"):
        run(tmp_path, "newer", overwrite=False)
    assert {(tmp_path / name).read_text() for name in NAMES} == {"new"}
    assert "curated" in contents(tmp_path).values()
    assert not list(tmp_path.rglob(".partial*"))
    assert run(tmp_path, "newer") == ""


@pytest.mark.parametrize("move", range(2 * len(NAMES)))
def test_a_failure_at_any_move_leaves_the_folder_as_it_was(tmp_path, monkeypatch, move):
    def fail():
        raise OSError(errno.ENOSPC, "a long story")

    run(tmp_path, "old")
    fill(tmp_path, {"events.csv": "edited"})
    before = contents(tmp_path), entries(tmp_path)
    interrupt_move(monkeypatch, move, fail)
    with pytest.raises(OSError, match="No space left"):
        run(tmp_path, "new")
    assert (contents(tmp_path), entries(tmp_path)) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_what_a_kill_while_writing_leaves_is_cleared_by_the_next_run(tmp_path):
    def killed_run():
        with (
            output_folder(tmp_path, writer="cells", overwrite=False) as scratch,
            atomic_file(tmp_path / "table.csv") as table,
        ):
            fill(scratch, {"cells.h5": "half"})
            table.write_text("half")
            kill()

    assert in_a_child(killed_run) == -signal.SIGKILL
    run(tmp_path, "new", ["cells.h5"], overwrite=False)
    with atomic_file(tmp_path / "table.csv") as table:
        table.write_text("whole")
    assert entries(tmp_path) == [RECORD, "cells.h5", "table.csv"]
