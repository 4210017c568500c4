"""Benchmarks of the command line and the HTTP server on SQLite."""

import html
import json
import re
import sqlite3
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from rig import daemon, declaration, gate_times, publish, results, row, run, write


def insert(results_file: Path, database_file: Path) -> float:
    started = time.perf_counter()
    fields = "id", "project", "build", "test", "variant", "outcome", "commit", "bench", "duration_s"
    with sqlite3.connect(database_file) as database, open(results_file) as lines:
        database.execute("CREATE TABLE results (a, b, c, d, e, f, g, h, i)")
        rows = ([event[field] for field in fields] for event in map(json.loads, lines))
        database.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return time.perf_counter() - started


def publishing(folder: Path) -> None:
    """The median of three rounds, each into new databases."""
    write(folder / "builds", [declaration("p", "1", 1_000_000)])
    write(folder / "results", results("p", "1", 1_000_000, 250_000))

    def send(flags: str) -> float:
        run(folder, f"publish builds builds {flags}")
        return run(folder, f"publish results results {flags}")[0]

    def serve(data: str) -> float:
        with daemon(folder, f"up --data {data}") as server:
            return send(f"--server http://{server.address}")

    rounds = [
        (send(f"--data a{n}"), serve(f"b{n}"), insert(folder / "results", folder / f"c{n}"))
        for n in range(3)
    ]
    ours, served, peer = map(statistics.median, zip(*rounds, strict=True))
    beside = f"Python's sqlite3, only inserting: {peer:.2f} s"
    row("1,000,000 results, `publish` to a verdict", f"{ours:.2f} s", beside, peer / ours)
    row("the same over HTTP, to `up`", f"{served:.2f} s", "the same", peer / served)


def gating(folder: Path) -> None:
    ours = statistics.median(gate_times(folder, ""))
    row("`gate` on 1,000 cases, after 90 nights", f"{1000 * ours:.0f} ms")
    with daemon(folder, "up --data served") as server:
        ours = statistics.median(gate_times(folder, f"--server http://{server.address}"))
    row("the same over HTTP", f"{1000 * ours:.0f} ms")


def word(number: int) -> str:
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:06}")


def scaling(folder: Path) -> None:
    def of_logs(at: Path, n: int) -> tuple[float, float]:
        text = "boot took {} ms\nFATAL: the {} driver gave up"
        ids = (f"1-{i:012}" for i in range(n))
        publish(at, "results", results("p", "1", n, n, failing=n))
        logs = (
            {"project": "p", "result": result, "text": text.format(i, word(i % 50))}
            for i, result in enumerate(ids)
        )
        return publish(at, "logs", logs)

    def of_commits(at: Path, n: int) -> tuple[float, float]:
        chain = ({"project": "p", "commit": f"{i + 1}", "parents": [f"{i}"]} for i in range(n))
        return publish(at, "commits", chain)

    def of_projects(at: Path, n: int) -> tuple[float, float]:
        publish(at, "builds", (declaration(f"p{i}", "1", 100) for i in range(n)))
        return publish(
            at, "results", (r for i in range(n) for r in results(f"p{i}", "1", 100, 100))
        )

    def of_results(at: Path, n: int, tests: int) -> tuple[float, float]:
        publish(at, "builds", [declaration("p", "1", n)])
        return publish(at, "results", results("p", "1", n, tests))

    kinds: list[tuple[str, int, Callable[[Path, int], tuple[float, float]]]] = [
        ("results", 100_000, lambda at, n: of_results(at, n, 10_000)),
        ("tests", 100_000, lambda at, n: of_results(at, n, n)),
        ("logs", 5000, of_logs),
        (
            "benches",
            1000,
            lambda at, n: publish(at, "benches", ({"name": word(i)} for i in range(n))),
        ),
        ("commits", 20_000, of_commits),
        ("projects", 200, of_projects),
    ]
    for name, few, measure in kinds:
        for size in few, 10 * few:
            (folder / f"{name}{size}").mkdir()
        small, large = (measure(folder / f"{name}{size}", size) for size in (few, 10 * few))
        ours = f"{large[0]:.2f} s, {large[1]:.0f} MB"
        beside = f"a tenth as many: {small[0]:.2f} s, {small[1]:.0f} MB"
        row(f"{10 * few:,} {name}", ours, beside, large[0] / small[0])


def pages(folder: Path) -> None:
    for night in map(str, range(63)):
        text = "boot ok\nFATAL: the {} driver gave up"
        logs = (
            {"project": "p", "result": f"{night}-{n:012}", "text": text.format(word(n % 30))}
            for n in range(300)
        )
        publish(folder, "logs", logs)
        publish(folder, "builds", [declaration("p", night, 160_000)])
        publish(folder, "results", results("p", night, 160_000, 40_000, 300 * (night != "0")))
    with daemon(folder, "up") as server:
        started = time.perf_counter()
        while "on their way" in server.get("/"):
            time.sleep(0.5)
        row("indexing 10,080,000 results", f"{time.perf_counter() - started:.0f} s")
        unvisited = ["/", "/find?q=case_39", "/find?q=absent", "/grid?q=absent"]
        unvisited += ["/v1/verdict?project=p&build=62", "/v1/current/verdicts?limit=20"]
        unvisited += ["/v1/current/clusters", "/v1/topics/history", "/grid?all=true&page=700"]
        slowest: dict[str, float] = {}
        while unvisited:
            link = unvisited.pop()
            kind = link if "q=" in link else re.sub(r"=[^&]*", "", link)
            if kind not in slowest:
                times = []
                for _ in range(40):
                    started = time.perf_counter()
                    page = server.get(link)
                    times.append(time.perf_counter() - started)
                slowest[kind] = 1000 * sorted(times)[37]
                unvisited += map(html.unescape, re.findall('href="(/[^"]*)', page))
        worst = max(slowest, key=slowest.__getitem__)
        ours = f"{slowest[worst]:.0f} ms, for `{worst}`"
        row(f"the slowest of {len(slowest)} pages and queries on them, at p95", ours)
