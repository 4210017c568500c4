#!/usr/bin/env python3
"""Holds `greenflag plan` against a MIP solver, and times it on a large fleet. Needs SciPy."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from scipy.optimize import Bounds, LinearConstraint, milp  # type: ignore[import-untyped]

Table = dict[str, Any]


def instance(seed: int, cases: int, benches: int, rigs: int) -> tuple[list[Table], list[Table]]:
    rng = random.Random(seed)
    names = [f"rig_{number}" for number in range(rigs)]
    fleet = [
        {
            "name": f"hil-{number}",
            "capabilities": [r for i, r in enumerate(names) if i == number or rng.random() < 0.5],
            "speed": round(rng.uniform(0.5, 2), 2),
        }
        for number in range(benches)
    ]
    suite = [
        {
            "name": f"case-{number}",
            "needs": rng.sample(names, rng.randrange(2)),
            "duration_s": round(rng.lognormvariate(3.5, 0.7), 1),
            "priority": rng.randrange(3),
        }
        for number in range(cases)
    ]
    return suite, fleet


def plan(greenflag: Path, suite: list[Table], fleet: list[Table]) -> tuple[Table, float]:
    """The plan, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        for kind, tables in ("case", suite), ("bench", fleet):
            entries = ("".join(f"{k} = {json.dumps(v)}\n" for k, v in t.items()) for t in tables)
            Path(folder, kind).write_text("".join(f"[[{kind}]]\n{entry}" for entry in entries))
        command = [str(greenflag.resolve()), "plan", "case", "--fleet", "bench", "--json"]
        started = time.perf_counter()
        printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        seconds = time.perf_counter() - started
        return json.loads(printed), seconds


def solve(suite: list[Table], fleet: list[Table], seconds: float) -> float:
    """The least makespan that HiGHS finds. Each pair of case and bench is a variable, as is that."""
    pairs = [(c, b) for c in suite for b in fleet if set(c["needs"]) <= set(b["capabilities"])]
    once = [[c is case for c, _ in pairs] + [0] for case in suite]
    loads = [
        [c["duration_s"] / b["speed"] if b is bench else 0 for c, b in pairs] + [-1]
        for bench in fleet
    ]
    solution = milp(
        [0] * len(pairs) + [1],
        constraints=[LinearConstraint(once, 1, 1), LinearConstraint(loads, ub=0)],
        integrality=[1] * len(pairs) + [0],
        bounds=Bounds(0, [1] * len(pairs) + [float("inf")]),
        options={"time_limit": seconds},
    )
    return float(solution.fun)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--greenflag", type=Path, default=Path("target/release/greenflag"))
    parser.add_argument("--suites", type=int, default=20)
    parser.add_argument("--solver-seconds", type=float, default=10)
    args = parser.parse_args()
    ratios, times = [], []
    for seed in range(args.suites):
        suite, fleet = instance(seed, cases=60, benches=8, rigs=3)
        ours, seconds = plan(args.greenflag, suite, fleet)
        ratios.append(ours["makespan_s"] / solve(suite, fleet, args.solver_seconds))
        times.append(seconds)
    if ratios:
        print(
            f"60 cases on 8 benches, over HiGHS's best in {args.solver_seconds} s: "
            f"mean {statistics.mean(ratios):.4f}, worst {max(ratios):.4f}, "
            f"in {statistics.mean(times):.2f} s"
        )
    for rigs in 1, 20:
        large, seconds = plan(args.greenflag, *instance(0, 100_000, 1000, rigs))
        ratio = large["makespan_s"] / large["lower_bound_s"]
        print(f"100,000 cases on 1,000 benches, {rigs} rigs: {seconds:.2f} s, {ratio:.4f} x bound")


if __name__ == "__main__":
    main()
