# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
require_command cargo cargo
install_conda cargo-nextest=0.9.132
export CARGO_TARGET_DIR=$work/target RUST_BACKTRACE=0
prepare cargo test --lib --no-run
report_directory=target/nextest/default
nextest=(cargo nextest run --config-file nextest.toml)

STOP_MODE=none record pass "${nextest[@]}"
STOP_MODE=none record empty "${nextest[@]}" no_such_test
STOP_MODE=fail record fail_fast "${nextest[@]}"
STOP_MODE=flaky record retry_pass "${nextest[@]}" --retries 2
STOP_MODE=fail record retry_fail "${nextest[@]}" --retries 2 --no-fail-fast
STOP_MODE=hang record timeout "${nextest[@]}" --no-fail-fast
STOP_MODE=abort record crash "${nextest[@]}" --no-fail-fast
STOP_MODE=signal record interrupt signal_at_marker INT group "${nextest[@]}"
