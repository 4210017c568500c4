import unittest

import pytest


def test_all_pass(subtests):
    for index in range(2):
        with subtests.test(index=index):
            pass


def test_one_fails(subtests):
    for index in range(3):
        with subtests.test(index=index):
            assert index != 1


def test_one_skips(subtests):
    for index in range(2):
        with subtests.test(index=index):
            if index == 0:
                pytest.skip("no channel 0")


class Channels(unittest.TestCase):
    def test_one_fails(self):
        for index in range(3):
            with self.subTest(index=index):
                self.assertNotEqual(index, 1)
