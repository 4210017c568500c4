import pytest
from support import count_attempt


@pytest.fixture
def flaky_setup():
    if count_attempt("setup") < 3:
        raise OSError("port busy")


@pytest.fixture
def broken_setup():
    raise OSError("port missing")


@pytest.fixture
def flaky_teardown():
    yield
    if count_attempt("teardown") < 2:
        raise OSError("port stuck")


def test_flaky_setup(flaky_setup):
    pass


def test_broken_setup(broken_setup):
    pass


def test_flaky_teardown(flaky_teardown):
    pass
