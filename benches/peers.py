#!/usr/bin/env python3
"""Prints each figure beside its peer in the same run. Start it through scripts/with-kafka.

It needs GNU time and confluent-kafka. `logs` also needs CONSOLES, a file of `logs` events.
"""

import argparse
import tempfile
from pathlib import Path

import on_kafka
import on_sqlite

SECTIONS = [
    *(on_sqlite.publishing, on_sqlite.gating, on_sqlite.scaling, on_sqlite.pages),
    *(
        on_kafka.latency,
        on_kafka.commands,
        on_kafka.logs,
        on_kafka.idling,
        on_kafka.history,
        on_kafka.replicas,
    ),
]


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="*", help=f"any of {', '.join(sections)}")
    print("| work | greenflag | beside | ratio |\n| --- | --- | --- | --- |")
    for name in parser.parse_args().section or sections:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder))


if __name__ == "__main__":
    main()
