"""What importing the package loads, and what it leaves until it is asked for."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
import cartjit
assert not {"matplotlib", "sklearn", "pandas", "narwhals", "tqdm"} & set(sys.modules)
assert "plot" not in cartjit.__all__
assert callable(cartjit.plot.tree) and callable(cartjit.lab.make_data)
"""


@pytest.mark.processes
def test_heavy_parts_load_on_first_use():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
