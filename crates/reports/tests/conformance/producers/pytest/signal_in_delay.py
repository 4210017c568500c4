"""A plugin that waits for the signal after a failed attempt and before the next one."""

import pytest
from support import wait_for_signal

state = {"rerun": False}


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report):
    if report.outcome == "rerun":
        state["rerun"] = True


def pytest_runtest_logstart():
    if state["rerun"]:
        wait_for_signal()
