# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_debian g++ libgtest-dev
record_version googletest "$(dpkg-query --show --showformat '${Version}' libgtest-dev)"
prepare g++ -o sample sample.cc -lgtest -pthread

# GoogleTest writes one format a run, so the binary runs twice.
run_both_formats() {
    ./sample --gtest_output=json:reports/report.json "$@"
    ./sample --gtest_output=xml:reports/report.xml "$@"
}

# record_googletest SCENARIO FILTER OPTION...: records both reports together, then each alone.
record_googletest() {
    STOP_MODE=$1 record "$1" run_both_formats "--gtest_filter=$2" "${@:3}"
    record_subset "$1_xml" "$1" report.xml
    record_subset "$1_json" "$1" report.json
}

record_googletest pass 'Pass.*'
record_googletest mixed 'Pass.*:Mixed.*'
record_googletest repeat 'Retry.*' --gtest_repeat=3
record_googletest list 'Pass.*' --gtest_list_tests
record_googletest fail_fast 'Stop.*' --gtest_fail_fast
for mode in suite_setup suite_teardown environment_setup environment_teardown; do
    record_googletest "$mode" 'Stop.*'
done
record empty run_both_formats --gtest_filter=NoSuchTest
STOP_MODE=crash record crash run_both_formats '--gtest_filter=Stop.*'
