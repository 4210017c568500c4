import os

import pytest

DRIVER = os.environ["BOARD_DRIVER"]


@pytest.fixture
def driver(target):
    return target.get_driver(DRIVER)


def test_offline():
    pass


def test_connect_in_fixture(driver):
    pass


def test_connect_in_body(target):
    target.get_driver(DRIVER)
