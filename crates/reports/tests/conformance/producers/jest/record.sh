# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_npm jest@30.5.2 jest-junit@17.0.0 jest-ctrf-json-reporter@0.0.11

# record_jest SCENARIO OPTION...: records both reports together, then each alone.
record_jest() {
    record "$1" jest --runInBand "${@:2}"
    record_subset "$1_junit" "$1" junit.xml
    record_subset "$1_ctrf" "$1" ctrf-report.json
}

record_jest pass pass.test
record_jest mixed mixed.test
record_jest retry retry.test
record_jest load_failure pass.test load.test
record_jest after_all teardown.test
# Without a cache Jest runs the largest file first.
record bail jest --runInBand --bail mixed.test pass.test
