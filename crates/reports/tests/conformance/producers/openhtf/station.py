"""Run the phases `before`, one phase chosen by argv[1], and `after`, and write the JSON record."""

import collections
import os
import sys
import time
from pathlib import Path

import openhtf as htf
from openhtf.output.callbacks import json_factory
from openhtf.util import configuration

attempts = collections.Counter()
measures_volts = htf.measures(htf.Measurement("volts").in_range(3, 4))


def count_attempt(name):
    attempts[name] += 1
    print(f"{name}: attempt {attempts[name]}")
    return attempts[name]


def before():
    count_attempt("before")


def after():
    count_attempt("after")


@measures_volts
def in_range(test):
    test.measurements.volts = 3.3


@measures_volts
def out_of_range(test):
    count_attempt("out_of_range")
    test.measurements.volts = 0


@measures_volts
def unset(test):
    pass


@measures_volts
def flaky(test):
    test.measurements.volts = 3.3 if count_attempt("flaky") >= 3 else 0


def repeats():
    return htf.PhaseResult.REPEAT if count_attempt("repeats") < 3 else None


def repeats_forever():
    count_attempt("repeats_forever")
    return htf.PhaseResult.REPEAT


@htf.PhaseOptions(timeout_s=1)
def hangs_once():
    if count_attempt("hangs_once") == 1:
        for _ in range(200):
            time.sleep(0.1)


def skips():
    return htf.PhaseResult.SKIP


def fails():
    return htf.PhaseResult.FAIL_AND_CONTINUE


def stops():
    return htf.PhaseResult.STOP


def raises():
    raise OSError("port stuck")


def aborts():
    os.abort()


def waits():
    Path(os.environ["MARKER_FILE"]).touch()
    for _ in range(200):
        time.sleep(0.1)


class BrokenSetup(htf.plugs.BasePlug):
    def __init__(self):
        raise OSError("port missing")


@htf.plug(device=BrokenSetup)
def connects(device):
    pass


on_failure = htf.PhaseOptions(repeat_on_measurement_fail=True, repeat_limit=3)
SCENARIOS = {
    "pass": [in_range],
    "mixed": [out_of_range, skips, fails, unset],
    "retry": [on_failure(flaky), on_failure(out_of_range)],
    "retry_pass": [on_failure(flaky)],
    "repeat_result": [repeats],
    "repeat_limit": [htf.PhaseOptions(repeat_limit=3)(repeats_forever)],
    "force_repeat": [htf.PhaseOptions(force_repeat=True, repeat_limit=3)(flaky)],
    "same_phase_three_times": [flaky, flaky, flaky],
    "repeat_on_timeout": [htf.PhaseOptions(repeat_on_timeout=True, repeat_limit=3)(hangs_once)],
    "run_if": [htf.PhaseOptions(run_if=lambda: False)(in_range)],
    "timeout": [hangs_once],
    "exception": [raises],
    "stop": [stops],
    "plug_setup": [connects],
    "crash": [aborts],
    "interrupt": [waits],
}

configuration.CONF.load(station_id="station-1")
test = htf.Test(before, *SCENARIOS[sys.argv.pop(1)], after, test_name="board")
test.add_output_callbacks(json_factory.OutputToJSON("reports/record.json", indent=2))
sys.exit(0 if test.execute(test_start=lambda: "dut-1") else 1)
