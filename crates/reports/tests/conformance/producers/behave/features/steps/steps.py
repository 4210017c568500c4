import os
import time
from pathlib import Path

from behave import given


@given("a step that passes")
def pass_step(context):
    pass


@given("a step that fails")
def fail_step(context):
    raise AssertionError("wrong voltage")


@given("a step that waits for a signal")
def wait_for_signal(context):
    Path(os.environ["MARKER_FILE"]).touch()
    time.sleep(60)
