"""Settings and fixtures that every test shares."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run. There is no deadline because a first call compiles kernels, and
# our function-scoped fixtures hold nothing that one example could spoil for the next.
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
# pytest --hypothesis-profile=long
settings.register_profile("long", settings.get_profile("quick"), max_examples=2000)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "processes: starts other processes, which may compile anew")


@pytest.fixture(params=["best", "sorted", "screened", "hist"])
def splitter(request):
    """Each splitter's name in turn."""
    return request.param


@pytest.fixture(scope="session")
def real_data():
    """The folder of real tables and rpart's trees for them."""
    folder = os.environ.get("CARTJIT_DATA")
    if not folder:
        pytest.skip("set CARTJIT_DATA to the folder of real data sets to run this test")
    return Path(folder)
