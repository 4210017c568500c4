"""Helpers shared by the sample tests."""

import os
import time
from pathlib import Path


def count_attempt(name):
    """Return the 1-based attempt number for `name`, counted across processes."""
    path = Path(f"{name}.attempts")
    with path.open("a") as file:
        file.write(".")
    return path.stat().st_size


def wait_for_signal():
    Path(os.environ["MARKER_FILE"]).touch()
    time.sleep(60)
