# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_npm vitest@3.2.4 vite@6.3.5
vitest=(vitest run --reporter verbose --reporter junit --outputFile.junit reports/junit.xml)

for mode in pass after_all unhandled_rejection; do
    STOP_MODE=$mode record "$mode" "${vitest[@]}"
done
STOP_MODE=retry record retry "${vitest[@]}" --retry 2
STOP_MODE=bail record bail "${vitest[@]}" --bail 1
