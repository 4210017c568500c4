# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_conda cmake=4.4.4
require_command make make
prepare cmake -S . -B .

# run_ctest TESTS OPTION...: runs the tests in the regular expression TESTS between `before` and `after`.
run_ctest() {
    local status=0
    "${launcher[@]}" ctest -T Test --no-compress-output --output-junit "$PWD/reports/junit.xml" \
        -R "^(before|$1|after)\$" "${@:2}" || status=$?
    mv Testing reports
    return "$status"
}

# record_ctest SCENARIO TESTS OPTION...: records both reports together, then each alone.
record_ctest() {
    record "$1" run_ctest "${@:2}"
    record_subset "$1_junit" "$1" junit.xml
    record_subset "$1_test_xml" "$1" Testing
}

launcher=()
record_ctest pass before
record_ctest mixed 'fails|skips|disabled|will_fail'
record_ctest retry 'fails|flaky' --repeat until-pass:3
record_ctest timeout_and_crash 'hangs|aborts'
record_ctest not_run 'missing|needs_board'
record_ctest missing_executable missing
record stop_on_failure run_ctest fails --stop-on-failure
record empty run_ctest before -E .
launcher=(signal_at_marker INT group)
record interrupt run_ctest waits
