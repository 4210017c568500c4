import time

from support import count_attempt


def test_flaky():
    time.sleep(0.2)
    assert count_attempt("flaky") >= 3


def test_broken():
    time.sleep(0.2)
    assert count_attempt("broken") < 0


def test_stable():
    pass
