from support import count_attempt, wait_for_signal


def test_before():
    pass


def test_middle():
    assert count_attempt("middle") > 1
    wait_for_signal()


def test_after():
    pass
