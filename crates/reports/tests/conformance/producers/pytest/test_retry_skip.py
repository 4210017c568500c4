import pytest
from support import count_attempt


def test_stable():
    pass


def test_fail_then_skip():
    assert count_attempt("skip") > 1
    pytest.skip("device gone")
