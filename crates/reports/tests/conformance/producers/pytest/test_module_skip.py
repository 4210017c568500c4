import pytest

driver = pytest.importorskip("missing_driver")


def test_driver():
    assert driver
