"""A plugin that raises outside any test, after the first test has finished."""


def pytest_runtest_logfinish():
    raise RuntimeError("plugin bug")
