"""Compiled kernels are kept, wherever the package lies, and never outlive their code."""

import os
import subprocess
import sys

import pytest

SUMS = """
from helpers import step
from nextpoi.data.kernels import kernel

@kernel()
def total(x):
    return step(x)

print(total(1), sum(total.stats.cache_hits.values()))
"""
HELPER = (
    "from numba.extending import register_jitable\n@register_jitable\ndef step(x): return x + {}"
)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "sums.py").write_text(SUMS)
    (tmp_path / "helpers.py").write_text(HELPER.format(1))
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", tmp_path / "sums.py"]
    return lambda **changes: subprocess.run(
        command, env=environment | changes, capture_output=True, text=True, check=True
    )


def test_a_changed_helper_is_compiled_again(run, tmp_path):
    assert [run().stdout, run().stdout] == ["2 0\n", "2 1\n"]
    (tmp_path / "helpers.py").write_text(HELPER.format(5))
    assert run().stdout == "6 0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_a_folder_that_cannot_be_written(run, tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # permissions would not stop root
    assert [run().stdout, run().stdout] == ["2 0\n", "2 1\n"]
    nowhere = run(XDG_CACHE_HOME=str(blocked))
    assert nowhere.stdout == "2 0\n"
    assert "NUMBA_CACHE_DIR" in nowhere.stderr
