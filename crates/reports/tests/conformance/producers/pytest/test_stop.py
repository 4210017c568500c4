"""The second test stops the run in the way that $STOP_MODE names."""

import os
import time

import pytest
from support import wait_for_signal

MODE = os.environ["STOP_MODE"]


@pytest.fixture
def device():
    if MODE == "signal_in_setup":
        wait_for_signal()
    yield
    if MODE == "signal_in_teardown":
        wait_for_signal()


def test_before():
    pass


def test_middle(device):
    match MODE:
        case "abort":
            os.abort()
        case "os_exit":
            os._exit(0)
        case "exit":
            pytest.exit("bench lost")
        case "exit_zero":
            pytest.exit("bench lost", returncode=0)
        case "signal":
            wait_for_signal()
        case "hang":
            time.sleep(60)
        case "slow":
            time.sleep(2)
        case "fail":
            pytest.fail("wrong voltage")


def test_after():
    pass
