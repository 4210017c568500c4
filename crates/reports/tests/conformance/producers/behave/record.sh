# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_python behave==1.3.3
behave=(behave --no-skipped --format json.pretty --outfile reports/behave.json --format plain)

record pass "${behave[@]}" --tags pass
record mixed "${behave[@]}" --tags mixed
record stop "${behave[@]}" --tags stop --stop
record dry_run "${behave[@]}" --tags pass --dry-run
record after_hook "${behave[@]}" --tags hook
record interrupt signal_at_marker INT group "${behave[@]}" --tags interrupt
