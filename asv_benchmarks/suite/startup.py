"""A new process that imports cartjit, fits a small tree and predicts."""

from .common import CARTJIT_SCRIPT

EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""


def timeraw_import():
    return "import cartjit"


class ColdCache:
    rounds, repeat, warmup_time = 1, 1, 0

    def timeraw_first_script(self):
        return CARTJIT_SCRIPT, EMPTY_CACHE


class WarmCache:
    def setup(self):
        exec(CARTJIT_SCRIPT, {})

    def timeraw_first_script(self):
        return CARTJIT_SCRIPT
