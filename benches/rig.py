"""What the benchmarks share: the binary, its daemons, and made-up events."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GREENFLAG = os.environ.get("GREENFLAG", str(Path("target/release/greenflag").resolve()))
VARIANTS = ["rev_a", "rev_b", "rev_c", "rev_d"]
Event = dict[str, Any]


def row(what: str, ours: str, beside: str = "", ratio: float | None = None) -> None:
    print(f"| {what} | {ours} | {beside} | {'' if ratio is None else f'{ratio:.1f}'} |", flush=True)


def run(folder: Path, command: str) -> tuple[float, float]:
    """Its seconds and its peak megabytes. A verdict's exit code is no error."""
    started = time.perf_counter()
    timed = ["time", "--format=%M", GREENFLAG, *command.split()]
    ended = subprocess.run(timed, cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode > 2:
        raise RuntimeError(ended.stderr)
    return time.perf_counter() - started, int(ended.stderr.split()[-1]) / 1024


def write(path: Path, events: Iterable[Event | str]) -> None:
    """Synced, so that what is timed next does not wait for this file's writes."""
    with open(path, "w") as file:
        file.writelines(f"{e if isinstance(e, str) else json.dumps(e)}\n" for e in events)
        file.flush()
        os.fsync(file)


def publish(folder: Path, topic: str, events: Iterable[Event | str]) -> tuple[float, float]:
    write(folder / topic, events)
    return run(folder, f"publish {topic} {topic}")


def gate_times(folder: Path, flags: str) -> list[float]:
    """The seconds of ten builds of 1,000 cases, after 90 others."""
    cases = "".join(f'<testcase classname="s" name="t{n}" time="1"/>' for n in range(1000))
    (folder / "r.xml").write_text(f"<testsuite>{cases}</testsuite>")
    gate = "gate r.xml --project small --build {0} --commit {0} "
    return [run(folder, gate.format(n) + flags)[0] for n in range(100)][90:]


def results(project: str, build: str, count: int, tests: int, failing: int = 0) -> Iterator[str]:
    """About 240 bytes each."""
    for n in range(count):
        test, variant = n % tests, VARIANTS[n // tests % len(VARIANTS)]
        yield (
            f'{{"id":"{build}-{n:012}","project":"{project}","build":"{build}",'
            f'"test":"drivers.sensor.group_{test // 50}.case_{test}","variant":"{variant}",'
            f'"outcome":"{"fail" if n < failing else "pass"}","commit":"{build:0>40}",'
            f'"bench":"hil-{n % 20:02}","duration_s":{n % 900 / 10}}}'
        )


def declaration(project: str, build: str, count: int) -> Event:
    return {"project": project, "build": build, "commit": f"{build:0>40}", "results": count}


@dataclass
class Daemon:
    process: subprocess.Popen[bytes]
    address: str

    def get(self, path: str) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return str(direct.open(f"http://{self.address}{path}").read().decode())

    def metric(self, name: str) -> float:
        lines = self.get("/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def daemon(folder: Path, command: str) -> Iterator[Daemon]:
    log = folder / f"log-{time.monotonic_ns()}"
    words = [GREENFLAG, *command.split(), "--json", "--listen", "127.0.0.1:0"]
    with open(log, "w") as file, subprocess.Popen(words, cwd=folder, stderr=file) as process:
        try:
            while process.poll() is None:
                try:
                    first = json.loads(log.read_text().split("\n")[0])
                    started = Daemon(process, first["fields"]["address"])
                    started.get("/readyz")
                    break
                except (ValueError, OSError):
                    time.sleep(0.02)
            else:
                raise RuntimeError(log.read_text())
            yield started
        finally:
            process.terminate()
