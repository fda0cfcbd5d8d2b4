"""A cached kernel is compiled again when any kernel's source changes, since it may have inlined that."""

import shutil
import subprocess
import sys
from pathlib import Path

import tide

OUTER = """
from tide.kernels.compiling import kernel
from tide.kernels.inner import inner

@kernel
def outer():
    return inner()
"""
INNER = "from tide.kernels.compiling import inline\n\n@inline\ndef inner():\n    return {}\n"


def test_a_change_in_an_inlined_file_takes_effect(tmp_path):
    shutil.copytree(Path(tide.__file__).parent, tmp_path / "tide", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "tide/kernels/outer.py").write_text(OUTER)
    for value in (1, 22):
        (tmp_path / "tide/kernels/inner.py").write_text(INNER.format(value))
        command = [sys.executable, "-c", "from tide.kernels.outer import outer; print(outer())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == value
    assert list(tmp_path.glob("tide/kernels/__pycache__/outer*.nbi"))
