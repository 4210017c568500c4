#!/usr/bin/env python3
"""Replays real pass and fail sequences through the gate, a build for each cycle.

Each line of the input is {"test": NAME, "outcomes": "PFP", "cycles": [1, 1, 2]}, oldest first.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Cycles = dict[int, dict[str, str]]
NOT_EXCUSED = ("failing", "unconfirmed")


def read_cycles(path: Path) -> Cycles:
    cycles: Cycles = defaultdict(lambda: defaultdict(str))
    for line in path.read_text().splitlines():
        row = json.loads(line)
        for outcome, cycle in zip(row["outcomes"], row["cycles"], strict=True):
            cycles[cycle][row["test"]] += outcome
    return dict(sorted(cycles.items()))


def events(cycles: Cycles) -> dict[str, list[Event]]:
    # Each cycle runs its own selection of tests, so none counts as lost.
    policy = {"max_lost": 1, "history_builds": 1000}
    topics: dict[str, list[Event]] = {
        "commands": [{"command": "set_policy", "version": 1, "policy": policy}],
        "logs": [],
        "results": [],
        "builds": [],
    }
    for cycle, tests in cycles.items():
        build = str(cycle)
        for test, outcomes in tests.items():
            for attempt, letter in enumerate(outcomes, 1):
                result = f"{cycle}-{test}-{attempt}"
                outcome = "pass" if letter == "P" else "fail"
                run = {"id": result, "build": build, "test": test, "outcome": outcome}
                topics["results"].append({**run, "attempt": attempt})
                if outcome == "fail":
                    topics["logs"].append({"result": result, "text": ""})
        at = (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=cycle)).isoformat()
        count = sum(map(len, tests.values()))
        topics["builds"].append({"build": build, "commit": build, "at": at, "results": count})
    return topics


def replay(greenflag: Path, cycles: Cycles) -> dict[str, Event]:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str, stdin: str = "") -> str:
            command = [str(greenflag), *arguments, "--data", folder]
            return subprocess.run(
                command, input=stdin, text=True, capture_output=True, check=True
            ).stdout

        for topic, records in events(cycles).items():
            lines = "\n".join(json.dumps({"project": "p", **record}) for record in records)
            run("publish", topic, "-", stdin=lines)
        verdicts = map(json.loads, run("tail", "verdicts").splitlines())
        return {verdict["build"]: verdict for verdict in verdicts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path)
    parser.add_argument("--greenflag", type=Path, default=Path("target/release/greenflag"))
    args = parser.parse_args()
    cycles = read_cycles(args.histories)
    verdicts = replay(args.greenflag, cycles)

    # For each kind of failure: how many there were, and how many each gate excused.
    table: dict[str, Counter[str]] = defaultdict(Counter)
    history: dict[str, str] = defaultdict(str)
    showed_both: set[str] = set()
    for cycle, tests in cycles.items():
        kinds = {it.get("test"): it["kind"] for it in verdicts[str(cycle)]["reasons"]}
        for test, outcomes in tests.items():
            before = history[test]
            history[test] += outcomes
            if len(set(outcomes)) == 2:
                showed_both.add(test)
            if "F" not in outcomes or test not in kinds:
                continue
            rows = {
                "any failure": True,
                "the first failure after 10 or more runs": len(before) >= 10 and "F" not in before,
                "the 6th failure in a row or later": history[test].endswith("F" * 6),
                "the 12th failure in a row or later": history[test].endswith("F" * 12),
            }
            for row in (row for row, applies in rows.items() if applies):
                excused = kinds[test] not in NOT_EXCUSED
                table[row].update(all=1, greenflag=excused, plain=test in showed_both)

    decisions = Counter(verdict["verdict"] for verdict in verdicts.values())
    print(f"{len(history)} tests in {len(cycles)} builds: {dict(sorted(decisions.items()))}\n")
    print("| a build with | cases | greenflag excused | both-outcomes quarantine excused |")
    print("| --- | --- | --- | --- |")
    for row, counts in sorted(table.items(), key=lambda item: -item[1]["all"]):
        print(f"| {row} | {counts['all']} | {counts['greenflag']} | {counts['plain']} |")


if __name__ == "__main__":
    main()
