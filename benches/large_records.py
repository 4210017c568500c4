#!/usr/bin/env python3
"""Prints the peak memory and CPU time of worst-case records, each under a 1 GB limit on data size."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rig import GREENFLAG, Event, write

MEMORY_LIMIT_BYTES = 10**9
TIMEOUT_S = 120
NEEDS = [f"{index:0512}" for index in range(64)]


@dataclass
class Scenario:
    name: str
    records: list[Event]
    topic: str = "builds"
    is_refused: bool = False
    # Published first, by topic.
    setup: dict[str, list[Event]] = field(default_factory=dict)


@dataclass
class Measurement:
    cpu_seconds: float
    megabytes: float
    dead_letter_count: int


def make_build(suite: list[Event] | None, **fields: object) -> Event:
    return {"project": "p", "build": "b", "commit": "c", "suite": suite, **fields}


def make_case(name: str = "t", **fields: object) -> Event:
    return {"name": name, "duration_s": 1, **fields}


def make_names(count: int, width: int = 1) -> list[str]:
    return [f"{index:0{width}}" for index in range(count)]


def make_fleet(count: int, needs: list[str], variants: int = 0) -> dict[str, list[Event]]:
    benches: list[Event] = [{"name": name, "capabilities": needs} for name in make_names(count)]
    for index, bench in enumerate(benches if variants else []):
        bench["variant"] = str(index % variants)
    return {"benches": benches}


def make_command(command: str, **fields: object) -> Event:
    return {"command": command, "project": "p", "version": 1, **fields}


MATRIX = {"x": list(range(400)), "y": list(range(500))}
# It leaves 800 of the 200,000 combinations.
EXCLUDED = {
    "matrix": {"x": list(range(250)), "y": list(range(800))},
    "exclude": [{"x": index} for index in range(1, 250)],
}


def list_accepted_suites() -> Iterator[Scenario]:
    fleet = make_fleet(100, [])
    large = [make_case(matrix=MATRIX)]
    yield Scenario(
        "a 400 by 500 matrix with 64 long `needs`",
        [make_build([make_case(matrix=MATRIX, needs=NEEDS)])],
        setup=make_fleet(100, NEEDS),
    )
    for count in [60, 256]:
        earlier = make_names(count, 90)
        suite = [*map(make_case, earlier), make_case(repeats=199_000, after=earlier)]
        yield Scenario(f"199,000 runs after {count} cases", [make_build(suite)], setup=fleet)
    names = make_names(88)
    chain = [make_case(name, after=names[:index]) for index, name in enumerate(names)]
    yield Scenario(
        "3,828 `after` entries on 1,000 variants",
        [make_build(chain, variants=make_names(1000))],
        setup=make_fleet(1000, [], 1000),
    )
    yield Scenario(
        "200,000 runs with 15 peers",
        [make_build([make_case(matrix=MATRIX, peers=[NEEDS[:7]] * 15)])],
        setup=make_fleet(100, NEEDS[:7]),
    )
    axes = {name: [0] for name in make_names(60, 2)}
    suite = [make_case(matrix={**MATRIX, **axes})]
    yield Scenario("200,000 combinations of 62 axes", [make_build(suite)], setup=fleet)
    identity = dict.fromkeys(["project", "build", "commit"], "n" * 512)
    yield Scenario(
        "64 MB of test names, with the longest project, build and commit, and a budget",
        [make_build([make_case("t" * 306, matrix=MATRIX)], budget_s=1900, **identity)],
        setup=fleet,
    )
    yield Scenario(
        "48 cases on 4,096 variants, with a bench for each",
        [make_build(list(map(make_case, make_names(48))), variants=make_names(4096))],
        setup=make_fleet(4096, [], 4096),
    )
    suite = [make_case(name, needs=[name]) for name in make_names(15_000)]
    yield Scenario("15,000 cases with different `needs`", [make_build(suite)], setup=fleet)
    needs = [["a" * (1 + int(digit)) for digit in name] for name in make_names(10_000)]
    suite = [make_case(str(index), needs=names) for index, names in enumerate(needs)]
    yield Scenario(
        "10,000 different `needs` that each of 10,000 benches meets",
        [make_build(suite)],
        setup=make_fleet(10_000, ["a" * length for length in range(1, 11)]),
    )
    yield Scenario(
        "a 33 kB case for each of 10,000 benches",
        [make_build([make_case(repeats=10_000, after=NEEDS)])],
        setup=make_fleet(10_000, []),
    )
    suite = [make_case(name, **EXCLUDED) for name in make_names(5)]
    yield Scenario("1,000,000 combinations with 249 exclusions", [make_build(suite)], setup=fleet)
    yield Scenario(
        "30 projects' suites of 200,000 runs in one batch",
        [make_build(large, project=name) for name in make_names(30)],
        setup=fleet,
    )
    yield Scenario(
        "30 parts of 200,000 runs of one build",
        [make_build([make_case(name, matrix=MATRIX)]) for name in make_names(30)],
        setup=fleet,
    )


def list_other_accepted_records() -> Iterator[Scenario]:
    build = make_build(None, tests=make_names(100_000), variants=make_names(4096))
    yield Scenario("100,000 `tests` on 4,096 variants", [build])
    files = [{"file": "f", "status": {"refused": {"reason": name}}} for name in make_names(15_000)]
    manifest = {"uploaded_at": "2027-01-01T00:00:00Z", "shard": "1/100000", "files": files}
    build = make_build(None, manifest=manifest, part="1/100000")
    yield Scenario("15,000 uploads of one file, in one of 100,000 shards and parts", [build])
    passed = {"id": "1", "project": "p", "build": "b", "test": "t", "outcome": "pass"}
    yield Scenario(
        "a bar that needs 100,000 top-ups of a 33 kB case",
        [make_command("set_policy", policy={"bar": 0.99999, "rerun_budget": 100_000})],
        "commands",
        setup={"builds": [make_build([make_case(needs=NEEDS)])], "results": [passed]},
    )
    waiver = {"ticket": "t", "who": "w", "expires": "2099-01-01"}
    waivers = [{"test": f"*{'a' * 300}{name}b", **waiver} for name in make_names(2000)]
    yield Scenario(
        "2,000 waivers that nearly match a failing test's 2 kB name",
        [make_command("set_policy", policy={}, waivers=waivers)],
        "commands",
        setup={
            "builds": [make_build(None, results=1)],
            "results": [{**passed, "test": "a" * 2048, "outcome": "fail"}],
        },
    )
    takes = [{"name": name, "commit": name} for name in make_names(64)]
    plan = {"case": make_case(needs=NEEDS), "takes": takes, "baseline": "c"}
    yield Scenario(
        "a race of 64 takes on a 33 kB case",
        [make_command("edit_race", race="r", edit={"start": plan})],
        "commands",
        setup=make_fleet(100, NEEDS),
    )
    log = {"project": "p", "result": "1", "text": "error: a\n" * 89_000}
    yield Scenario(
        "a log of 89,000 errors", [log], "logs", setup={"results": [{**passed, "outcome": "fail"}]}
    )
    masks = [r"(?i)[\s\S]"] * 32
    yield Scenario(
        "32 masks that fold all of Unicode", [make_command("set_masks", masks=masks)], "commands"
    )
    commit = {"project": "p", "commit": "c", "parents": make_names(256, 512)}
    yield Scenario("a commit with 256 long parents", [commit], "commits")


def list_refused_records() -> Iterator[Scenario]:
    suites = {
        "200,001 runs": [make_case(matrix=MATRIX), make_case("u")],
        "400 MB of test names": [make_case("t" * 2000, matrix=MATRIX)],
        "a case of 490 kB": [make_case(matrix=MATRIX, peers=[NEEDS] * 15)],
        "20,000,000 combinations with 249 exclusions": [
            make_case(name, **EXCLUDED) for name in make_names(100)
        ],
        "10,000 cases of one name, each after itself": [make_case(after=["t"] * 10)] * 10_000,
    }
    for name, suite in suites.items():
        yield Scenario(name, [make_build(suite)], is_refused=True)
    for name, mask in [
        ("of 10 MB each", r"\w{150}"),
        ("that fold all of Unicode", "(?i)" + r"[\s\S]" * 84),
    ]:
        command = make_command("set_masks", masks=[mask] * 63 + ["("])
        yield Scenario(f"64 masks {name}", [command], "commands", is_refused=True)


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def publish_records(directory: Path, topic: str, records: list[Event]) -> Measurement:
    write(directory / topic, (json.dumps(record, separators=(",", ":")) for record in records))
    command = ["time", "--format=%U %S %M", "timeout", str(TIMEOUT_S), GREENFLAG]
    process = subprocess.run(
        [*command, "publish", topic, topic, "--json"],
        cwd=directory,
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=limit_memory,
    )
    user_s, system_s, kilobytes = map(float, process.stderr.split()[-3:])
    return Measurement(
        cpu_seconds=user_s + system_s,
        megabytes=kilobytes * 1024 / 1e6,
        dead_letter_count=json.loads(process.stdout)["dead_letters"],
    )


def measure_scenario(scenario: Scenario, directory: Path) -> str:
    for topic, records in scenario.setup.items():
        publish_records(directory, topic, records)
    first = publish_records(directory, scenario.topic, scenario.records)
    kilobytes = (directory / scenario.topic).stat().st_size / 1000
    if bool(first.dead_letter_count) != scenario.is_refused:
        raise RuntimeError(f"{scenario.name}: {first.dead_letter_count} dead letters")
    columns = f"{kilobytes:,.0f} | {first.cpu_seconds:.2f} | {first.megabytes:.0f}"
    if scenario.is_refused:
        return f"{columns} | refused |"
    # A new bench makes the scheduler load its state and plan again.
    restart = publish_records(directory, "benches", [{"name": "new", "capabilities": NEEDS}])
    return f"{columns} | {restart.cpu_seconds:.2f} | {restart.megabytes:.0f}"


def main() -> int:
    """An argument selects the scenarios whose names contain it."""
    print("| record | kB | CPU seconds | peak MB | restart: CPU seconds | peak MB |")
    print("| --- " * 6 + "|")
    failure_count = 0
    for scenario in [
        *list_accepted_suites(),
        *list_other_accepted_records(),
        *list_refused_records(),
    ]:
        if not all(word in scenario.name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as directory:
            try:
                columns = measure_scenario(scenario, Path(directory))
            except subprocess.CalledProcessError as error:
                failure_count += 1
                columns = f"failed with exit code {error.returncode} | | | |"
        print(f"| {scenario.name} | {columns} |", flush=True)
    return min(failure_count, 1)


if __name__ == "__main__":
    sys.exit(main())
