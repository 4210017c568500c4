# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_debian bats
record_command_version bats bats --version
capture=(redirect_output reports/report.tap)

for mode in pass mixed teardown_file; do
    STOP_MODE=$mode record "$mode" "${capture[@]}" bats --tap board.bats
done
STOP_MODE=signal record interrupt "${capture[@]}" signal_at_marker INT group bats --tap board.bats
