import pytest

from benchmarks.public_tables import MissingFromR


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except MissingFromR as missing:
        pytest.skip(str(missing))
