import pytest


@pytest.fixture
def broken_setup():
    raise OSError("port missing")


@pytest.fixture
def broken_teardown():
    yield
    raise OSError("port stuck")


def test_pass():
    pass


def test_setup_error(broken_setup):
    pass


def test_teardown_error(broken_teardown):
    pass


def test_failure_and_teardown_error(broken_teardown):
    assert 2 + 2 == 5


def test_skip_and_teardown_error(broken_teardown):
    pytest.skip("no modem")
