# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
require_command node nodejs
record_command_version node node --version

for mode in pass mixed after_hook exit_zero crash; do
    for format in tap:tap junit:xml; do
        STOP_MODE=$mode record "${mode}_${format%:*}" node --test "--test-reporter=${format%:*}" \
            "--test-reporter-destination=reports/report.${format#*:}" board.test.js
    done
done
