"""Times `ingest --dry-run` on one large report of each format, beside a peer, in the same run.

Usage: python3 benches/readers.py [CASES]
Needs a release build, and junitparser, lxml and unity-test-parser in this Python. A peer only
parses the file and counts its failures: it builds no names, messages or logs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GREENFLAG = Path(__file__).resolve().parent.parent / "target/release/greenflag"
FAILURE_INTERVAL = 100
MESSAGE = "relay stuck"


@dataclass
class Section:
    """A list with one entry for each case. `@N@` is the case's number, and `@C@` its class's."""

    prefix: str
    passed: str
    failed: str
    suffix: str = ""
    separator: str = "\n"


def make_xml_peer(xpath: str) -> str:
    return f"import sys, lxml.etree as e; print(int(e.parse(sys.argv[1]).xpath('count({xpath})')))"


JUNIT_PEER = (
    "import sys, junitparser as j;"
    " print(sum(bool(c.result) for s in j.JUnitXml.fromfile(sys.argv[1]) for c in s))"
)
JSON_PEER = (
    "import sys, json; print(sum(s['result']['status'] == 'failed'"
    " for f in json.load(open(sys.argv[1])) for e in f['elements'] for s in e['steps']))"
)
UNITY_PEER = (
    "import sys, unity_test_parser as u;"
    " print(u.TestResults(open(sys.argv[1]).read()).num_failed())"
)
TRX_DEFINITION = '<UnitTest id="@N@"><TestMethod className="Rover.Case@C@"/></UnitTest>'
CTEST_CASE = (
    '<Test Status="{}"><Name>case@C@.test_@N@</Name><Results>'
    '<NamedMeasurement name="Execution Time"><Value>0.1</Value></NamedMeasurement>'
    "<Measurement><Value>{}</Value></Measurement></Results></Test>"
)
CUCUMBER_CASE = (
    '{{"type":"scenario","name":"scenario @N@","line":@N@,"steps":[{{"keyword":"Given ",'
    '"name":"a rover","result":{{"status":"{}","duration":1000,"error_message":"{}"}}}}]}}'
)


def make_formats(case_count: int) -> dict[str, tuple[list[Section], str | None]]:
    failure_count = len(range(0, case_count, FAILURE_INTERVAL))
    failure = f"<failure><message>{MESSAGE}</message></failure>"
    trx_result = '<UnitTestResult testId="@N@" testName="Test@N@" duration="00:00:00.1" outcome='
    trx_error = f"<Output><ErrorInfo><Message>{MESSAGE}</Message></ErrorInfo></Output>"
    nunit_case = '<test-case fullname="Rover.Case@C@.Test@N@" duration="0.1" result='
    xunit_case = '<test name="Rover.Case@C@.Test@N@" type="Rover.Case@C@" time="0.1" result='
    testng_case = '<test-method name="test@N@" signature="test@N@()" duration-ms="1" status='
    pytest_case = '<testcase classname="rover.case@C@" name="test_@N@" time="0.1"'
    totals = f"TESTED: {case_count}\nPASSED: {case_count - failure_count}\nFAILED: {failure_count}"
    return {
        "pytest": (
            [
                Section(
                    '<testsuite name="pytest">',
                    pytest_case + "/>",
                    pytest_case + f'><failure message="{MESSAGE}"/></testcase>',
                    "</testsuite>",
                )
            ],
            JUNIT_PEER,
        ),
        "trx": (
            [
                Section(
                    "<TestRun><Results>",
                    trx_result + '"Passed"/>',
                    trx_result + f'"Failed">{trx_error}</UnitTestResult>',
                ),
                Section(
                    "</Results><TestDefinitions>",
                    TRX_DEFINITION,
                    TRX_DEFINITION,
                    '</TestDefinitions><ResultSummary outcome="Failed"/></TestRun>',
                ),
            ],
            make_xml_peer('//*[@outcome="Failed"][@testId]'),
        ),
        "nunit": (
            [
                Section(
                    "<test-run><test-suite>",
                    nunit_case + '"Passed"/>',
                    nunit_case + f'"Failed">{failure}</test-case>',
                    "</test-suite></test-run>",
                )
            ],
            make_xml_peer('//test-case[@result="Failed"]'),
        ),
        "xunit-net": (
            [
                Section(
                    "<assemblies><assembly><collection>",
                    xunit_case + '"Pass"/>',
                    xunit_case + f'"Fail">{failure}</test>',
                    "</collection></assembly></assemblies>",
                )
            ],
            make_xml_peer('//test[@result="Fail"]'),
        ),
        "testng": (
            [
                Section(
                    '<testng-results><suite><test><class name="rover.Case">',
                    testng_case + '"PASS"/>',
                    testng_case + f'"FAIL"><exception>{failure}</exception></test-method>',
                    "</class></test></suite></testng-results>",
                )
            ],
            make_xml_peer('//test-method[@status="FAIL"]'),
        ),
        "ctest": (
            [
                Section(
                    "<Site><Testing>",
                    CTEST_CASE.format("passed", ""),
                    CTEST_CASE.format("failed", MESSAGE),
                    "</Testing></Site>",
                )
            ],
            make_xml_peer('/Site/Testing/Test[@Status="failed"]'),
        ),
        "cucumber": (
            [
                Section(
                    '[{"elements":[',
                    CUCUMBER_CASE.format("passed", ""),
                    CUCUMBER_CASE.format("failed", MESSAGE),
                    '],"keyword":"Feature","name":"rover"}]',
                    separator=",\n",
                )
            ],
            JSON_PEER,
        ),
        "unity": (
            [
                Section(
                    "",
                    "test/test_case@C@.c:12:test_@N@:PASS",
                    f"test/test_case@C@.c:12:test_@N@:FAIL: {MESSAGE}",
                    f"\n\n{'-' * 23}\n{case_count} Tests {failure_count} Failures 0 Ignored\nFAIL\n",
                )
            ],
            UNITY_PEER,
        ),
        "ceedling console": (
            [
                Section(
                    "FAILED TEST SUMMARY\n[test/test_case.c]\n",
                    "",
                    f'  Test: test_@N@\n  At line (12): "{MESSAGE}"\n',
                    f"OVERALL TEST SUMMARY\n{totals}\nIGNORED: 0\n",
                    separator="",
                )
            ],
            None,
        ),
        "ceedling results": (
            [
                Section(
                    "---\n:source:\n  :file: test/test_case.c\n:successes:\n",
                    "- :test: test_@N@\n  :line: 12\n  :message: ''\n",
                    "",
                    separator="",
                ),
                Section(
                    ":failures:\n",
                    "",
                    f"- :test: test_@N@\n  :line: 12\n  :message: {MESSAGE}\n",
                    f":counts:\n  :total: {case_count}\n",
                    separator="",
                ),
            ],
            None,
        ),
    }


def write_report(path: Path, sections: list[Section], case_count: int) -> None:
    with path.open("w") as report:
        for section in sections:
            report.write(section.prefix)
            for number in range(case_count):
                entry = section.passed if number % FAILURE_INTERVAL else section.failed
                entry = entry.replace("@N@", str(number)).replace("@C@", str(number // 50))
                report.write(section.separator + entry if number else entry)
            report.write(section.suffix)


def measure_command(command: list[str]) -> tuple[str, str]:
    """Returns its output, and the best time of three with the peak memory as table cells."""
    durations_s, peak_kb, output = [], 0, ""
    for _ in range(3):
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{command} failed with wait status {status}")
        durations_s.append(time.perf_counter() - started)
        peak_kb = max(peak_kb, usage.ru_maxrss)
    return output, f"{min(durations_s):.2f} | {peak_kb / 1000:,.0f} MB"


def main() -> None:
    case_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    failure_count = len(range(0, case_count, FAILURE_INTERVAL))
    print("| format | seconds | peak memory | peer's seconds | peer's peak memory |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "report"
        for name, (sections, peer) in make_formats(case_count).items():
            write_report(path, sections, case_count)
            output, cells = measure_command(
                [str(GREENFLAG), "ingest", "--dry-run", "--json", str(path)]
            )
            counts = json.loads(output)
            assert (counts["passed"], counts["failed"]) == (
                case_count - failure_count,
                failure_count,
            )
            peer_cells = " | "
            if peer:
                output, peer_cells = measure_command([sys.executable, "-c", peer, str(path)])
                assert int(output) == failure_count
            print(f"| {name} | {cells} | {peer_cells} |", flush=True)


if __name__ == "__main__":
    main()
