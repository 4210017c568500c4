import pytest


def test_boot():
    pass


class TestPower:
    @pytest.mark.parametrize("volts", [3, 5])
    def test_rail(self, volts):
        assert volts > 0
