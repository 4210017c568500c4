import missing_driver


def test_driver():
    assert missing_driver
