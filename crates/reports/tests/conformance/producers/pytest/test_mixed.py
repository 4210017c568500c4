import pytest


def test_pass():
    pass


def test_fail():
    assert 2 + 2 == 5


@pytest.mark.skip(reason="no modem")
def test_skip():
    pass


@pytest.mark.xfail(reason="known bug")
def test_xfail():
    assert 2 + 2 == 5


@pytest.mark.xfail(reason="known bug")
def test_xpass():
    pass


@pytest.mark.xfail(reason="known bug", strict=True)
def test_xpass_strict():
    pass
