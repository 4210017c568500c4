import os

from support import count_attempt


def test_before():
    pass


def test_middle():
    if count_attempt("middle") == 1:
        os.abort()


def test_after():
    pass
