# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_python openhtf==1.6.3

# OpenHTF has no exit code of its own: station.py exits 1 unless Test.execute() returns true.
for name in pass mixed retry retry_pass repeat_result repeat_limit force_repeat same_phase_three_times \
    repeat_on_timeout run_if timeout exception stop plug_setup crash; do
    record "$name" python station.py "$name"
done
record interrupt signal_at_marker INT process python station.py interrupt
