"""Kernels follow edits to what they import, announce their compiling, and survive a fork."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import chomp

KERNEL = """
from chomp.between import FACTOR
from chomp.compiled import kernel

@kernel
def scale(x):
    return FACTOR * x
"""


def run(code, package_parent):
    environment = os.environ | {"PYTHONPATH": str(package_parent), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_kernel_is_compiled_again_only_when_a_module_behind_it_changes(tmp_path):
    package = tmp_path / "chomp"
    package.mkdir()
    shutil.copy(Path(chomp.__file__).with_name("compiled.py"), package)
    (package / "__init__.py").touch()
    (package / "scaling.py").write_text(KERNEL)
    (package / "between.py").write_text("from chomp.constants import FACTOR")
    call = "from chomp.scaling import scale; print(scale(10))"

    (package / "constants.py").write_text("FACTOR = 2")
    first, second = run(call, tmp_path), run(call, tmp_path)
    (package / "constants.py").write_text("FACTOR = 3")
    edited = run(call, tmp_path)

    assert [int(each.stdout) for each in (first, second, edited)] == [20, 20, 30]
    assert ["Compiling" in each.stderr for each in (first, second, edited)] == [True, False, True]


def test_a_forked_child_can_use_chomp_after_its_parent_did():
    code = """
import multiprocessing, numba, numpy as np, pytest, chomp

traces = np.random.default_rng(0).normal(size=(200, 40))
def work():
    chomp.deconvolve(traces, frame_rate=30)

work()
with pytest.raises(ValueError, match="not initialized"):
    numba.threading_layer()
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
print(child.exitcode)
"""
    assert run(code, Path(chomp.__file__).parents[1]).stdout == "0\n"
