# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_npm @cucumber/cucumber@11.3.0
cucumber=(cucumber-js --format json:reports/cucumber.json --format junit:reports/junit.xml)

# record_cucumber SCENARIO OPTION...: records both reports together, then each alone.
record_cucumber() {
    record "$1" "${cucumber[@]}" "${@:2}"
    record_subset "$1_json" "$1" cucumber.json
    record_subset "$1_junit" "$1" junit.xml
}

record_cucumber pass --tags @pass
record_cucumber mixed --tags @mixed
record_cucumber retry --tags @retry --retry 2
record_cucumber hooks --tags @hook
record_cucumber dry_run --tags @stop --dry-run
record_cucumber fail_fast --tags @stop --fail-fast
record empty "${cucumber[@]}" --tags @no_such_tag
FAIL_AFTER_ALL=1 record after_all "${cucumber[@]}" --name Passes
