# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_npm mocha@11.8.2
mocha=(mocha board.test.js --reporter xunit --reporter-option output=reports/junit.xml)

for mode in pass mixed after_hook; do
    STOP_MODE=$mode record "$mode" "${mocha[@]}"
done
STOP_MODE=retry record retry "${mocha[@]}" --retries 2
STOP_MODE=mixed record dry_run "${mocha[@]}" --dry-run
