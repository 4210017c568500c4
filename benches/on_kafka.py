"""Benchmarks of the daemons on the broker that scripts/with-kafka starts."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition  # type: ignore[import-not-found]
from rig import Daemon, daemon, declaration, gate_times, results, row, run

SERVICES = ["intake", "clusterer", "gate", "bisector", "scheduler", "racer", "notifier", "web"]


class Topics:
    def __init__(self) -> None:
        self.settings = {"bootstrap.servers": os.environ["GREENFLAG_TEST_KAFKA"]}
        self.prefix = f"bench{time.monotonic_ns()}."
        self.flags = f"--kafka {self.settings['bootstrap.servers']} --prefix {self.prefix}"
        roomy = {"linger.ms": 2, "queue.buffering.max.messages": 0, "compression.type": "lz4"}
        self.producer = Producer(self.settings | roomy)

    def send(self, topic: str, events: Iterable[Any]) -> None:
        for event in events:
            record = event if isinstance(event, str) else json.dumps(event)
            self.producer.produce(self.prefix + topic, record)
        self.producer.poll(0)

    def subscribe(self, topic: str) -> Consumer:
        options = {"group.id": self.prefix, "fetch.wait.max.ms": 10, "enable.auto.commit": False}
        consumer = Consumer(self.settings | options)
        consumer.assign([TopicPartition(self.prefix + topic, number, 0) for number in range(2)])
        return consumer


def latency(folder: Path) -> None:
    topics, sent, heard = Topics(), dict[str, float](), dict[str, float]()
    builds, warm_up = 350, 50

    def listen() -> None:
        consumer = topics.subscribe("verdicts")
        while len(heard) < builds:
            record = consumer.poll(1)
            if record and (verdict := json.loads(record.value()))["verdict"] != "pending":
                heard.setdefault(verdict["build"], time.perf_counter())

    with daemon(folder, f"serve all {topics.flags}"):
        (listener := threading.Thread(target=listen)).start()
        started = time.perf_counter()
        for build in map(str, range(builds)):
            topics.send("builds", [declaration("p", build, 500)])
            lines = list(results("p", build, 500, 500))
            for start in range(0, 500, 25):
                time.sleep(
                    max(0, started + (int(build) * 500 + start) / 5000 - time.perf_counter())
                )
                topics.send("results", lines[start : start + 25])
            sent[build] = time.perf_counter()
        topics.producer.flush()
        listener.join()
    waits = sorted(1000 * (heard[b] - sent[b]) for b in sent if int(b) >= warm_up)
    ours = f"median {waits[len(waits) // 2]:.0f} ms, p99 {waits[len(waits) * 99 // 100]:.0f} ms"
    row("last result to verdict, at 5,000 results a second", ours)


def commands(folder: Path) -> None:
    flags = Topics().flags
    with daemon(folder, f"serve all {flags}"):
        ours = sorted(gate_times(folder, flags))[5]
    row("`gate` on 1,000 cases on Kafka, after 90 nights", f"{1000 * ours:.0f} ms")


def logs(folder: Path) -> None:
    """CONSOLES names a file of `logs` events."""
    path = Path(os.environ["CONSOLES"]).resolve()
    peer = subprocess.check_output(
        ["cargo", "bench", "-q", "--bench", "triage", "--", path], text=True
    )
    peer_rate = float(re.findall(r"gaoya\D*([\d.]+) MB/s", peer)[0])
    consoles = [json.loads(line) | {"project": "p"} for line in path.read_text().splitlines()]
    topics, rates = Topics(), list[float]()
    with daemon(folder, f"serve intake clusterer {topics.flags}") as server:
        clusters, sizes = topics.subscribe("clusters"), dict[str, int]()
        for turn in range(1, 5):
            server.process.send_signal(signal.SIGSTOP)
            for number, log in enumerate(consoles):
                name = f"{turn}-{number}"
                topics.send("logs", [log | {"result": name, "text": f"run {name}\n{log['text']}"}])
                result = {"id": name, "project": "p", "build": f"{turn}", "outcome": "fail"}
                topics.send("results", [result | {"test": log.get("test", "boot")}])
            topics.producer.flush()
            started = time.perf_counter()
            server.process.send_signal(signal.SIGCONT)
            while sum(sizes.values()) < turn * len(consoles):
                if record := clusters.poll(1):
                    cluster = json.loads(record.value())
                    sizes[cluster["id"]] = cluster["size"] * (cluster["change"] != "forming")
            rates.append(path.stat().st_size / 1e6 / (time.perf_counter() - started))
    rate = sorted(rates[1:])[1]
    beside = f"regex with gaoya, only signing in memory: {peer_rate:.0f} MB/s"
    row("consoles through Kafka to cluster events", f"{rate:.0f} MB/s", beside, rate / peer_rate)


def idling(folder: Path) -> None:
    flags = Topics().flags
    with ExitStack() as stack:
        commands = [f"serve {service} {flags}" for service in SERVICES] + ["up"]
        daemons = [stack.enter_context(daemon(folder, command)) for command in commands]
        time.sleep(3)
        before = [it.cpu_seconds() for it in daemons]
        time.sleep(20)
        share = max(
            100 * (it.cpu_seconds() - used) / 20 for it, used in zip(daemons, before, strict=True)
        )
        memory = max(map(Daemon.megabytes, daemons))
        row("the busiest and the largest idle daemon", f"{share:.2f}% of a core, {memory:.0f} MB")


def history(folder: Path) -> None:
    """All 90 nights come at once, so none is past its retention."""
    flags = Topics().flags
    night = "\n".join(results("p", "NIGHT", 250_000, 250_000, failing=200))

    def send(build: str, lines: str) -> None:
        declared = declaration("p", build, lines.count("\n") + 1)
        for topic, text in ("builds", json.dumps(declared)), ("results", lines):
            (folder / topic).write_text(text.replace("NIGHT", build))
            run(folder, f"publish {topic} {topic} {flags}")

    with daemon(folder, f"serve intake clusterer bisector scheduler racer {flags}"):
        with daemon(folder, f"serve gate {flags}") as gate:
            for build in range(90):
                send(f"{build:05}", night)
            peak = gate.megabytes("VmHWM")
        started = time.perf_counter()
        with daemon(folder, f"serve gate {flags}") as gate:
            send("small", night[: night.index("\n")])
            took, peak = time.perf_counter() - started, max(peak, gate.megabytes("VmHWM"))
    ours = f"{peak:.0f} MB at most, and {took:.1f} s from a restart to the next verdict"
    row("the gate, with 250,000 tests and 90 nights", ours)


def replicas(folder: Path) -> None:
    topics = Topics()
    serve = f"serve intake gate {topics.flags}"
    with daemon(folder, serve) as first, daemon(folder, serve) as second:
        time.sleep(3)
        for project in range(200):
            topics.send("results", results(f"p{project}", "1", 1000, 1000))
        topics.producer.flush()
        time.sleep(3)
        written = 'greenflag_state_written_bytes_total{service="gate"}'
        shares = [it.metric(written) for it in (first, second)]
    row("the busier of two replicas, on 200 projects", f"{100 * max(shares) / sum(shares):.0f}%")
