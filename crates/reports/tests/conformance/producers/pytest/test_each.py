import os
import time


def test_stable():
    pass


def test_fails_on_first_worker():
    if os.environ["PYTEST_XDIST_WORKER"] == "gw0":
        time.sleep(2)
        raise AssertionError("wrong voltage")
