# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
require_command go golang-go
export GOPATH=$cache/go GOBIN=$cache/go/bin GOFLAGS=-modcacherw
PATH=$GOBIN:$PATH
go install gotest.tools/gotestsum@v1.13.0
record_command_version go go version
record_version gotestsum 1.13.0

go_test=(redirect_output reports/test.json go test -json -count=1)
interrupted_go_test=(redirect_output reports/test.json signal_at_marker INT group go test -json -count=1)

break_build() {
    echo 'var count int = "three"' >>mixed/mixed_test.go
    "$@"
}

record pass "${go_test[@]}" ./pass
record mixed "${go_test[@]}" ./mixed
record count "${go_test[@]}" -count=3 ./retry
record empty "${go_test[@]}" -run NoSuchTest ./pass
record list "${go_test[@]}" -list . ./pass
record build_failure break_build "${go_test[@]}" ./pass ./mixed
STOP_MODE=fail record failfast "${go_test[@]}" -failfast ./stop
STOP_MODE=hang record timeout "${go_test[@]}" -timeout 1s ./stop
STOP_MODE=panic record panic "${go_test[@]}" ./stop
STOP_MODE="exit" record os_exit "${go_test[@]}" ./stop
STOP_MODE=syscall_exit_zero record crash_exit_zero "${go_test[@]}" ./stop
STOP_MODE="kill" record crash "${go_test[@]}" ./stop
STOP_MODE=signal record interrupt "${interrupted_go_test[@]}" -p 1 ./pass ./stop ./stop/parallel
STOP_MODE=setup_fails record main_setup_fails "${go_test[@]}" ./pass ./stop
STOP_MODE=setup_exits_zero record main_exits_zero "${go_test[@]}" ./pass ./stop
STOP_MODE=teardown_fails record main_teardown_fails "${go_test[@]}" ./stop
STOP_MODE=fail_exit_zero record main_ignores_failure "${go_test[@]}" ./stop
STOP_MODE=hang record parallel_timeout "${go_test[@]}" -timeout 1s ./stop/parallel
STOP_MODE=panic record parallel_panic "${go_test[@]}" ./stop/parallel
STOP_MODE="exit" record parallel_os_exit "${go_test[@]}" ./stop/parallel
STOP_MODE=signal record parallel_interrupt "${interrupted_go_test[@]}" ./stop/parallel

# record_gotestsum SCENARIO COMMAND...: records both reports together, then the JUnit file alone.
record_gotestsum() {
    record "gotestsum_$1" "${@:2}"
    record_subset "gotestsum_$1_junit" "gotestsum_$1" junit.xml
}

gotestsum=(gotestsum --format testname --jsonfile reports/test.json --junitfile reports/junit.xml)
record_gotestsum pass "${gotestsum[@]}" -- -count=1 ./pass
record_gotestsum mixed "${gotestsum[@]}" -- -count=1 ./mixed
record_gotestsum retry "${gotestsum[@]}" --rerun-fails=2 --packages ./retry -- -count=1
record_gotestsum build_failure break_build "${gotestsum[@]}" -- -count=1 ./pass ./mixed
STOP_MODE=exit_once record_gotestsum retry_crash "${gotestsum[@]}" --rerun-fails=2 --packages ./stop -- -count=1
STOP_MODE=hang record_gotestsum timeout "${gotestsum[@]}" -- -count=1 -timeout 1s ./stop/parallel
STOP_MODE=teardown_fails record_gotestsum main_teardown_fails "${gotestsum[@]}" -- -count=1 ./stop
STOP_MODE=signal record_gotestsum interrupt signal_at_marker INT group "${gotestsum[@]}" -- -count=1 -p 1 ./pass ./stop
