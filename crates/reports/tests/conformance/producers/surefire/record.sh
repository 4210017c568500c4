# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_maven
prepare "${maven[@]}" test-compile
report_directory=target/surefire-reports
surefire=("${maven[@]}" surefire:test)
reruns=-Dsurefire.rerunFailingTestsCount=2

record pass "${surefire[@]}" -Dtest=PassTest
record mixed "${surefire[@]}" -Dtest=MixedTest
record empty "${surefire[@]}" -Dtest=NoSuchTest -Dsurefire.failIfNoSpecifiedTests=false
record retry "${surefire[@]}" -Dtest=RetryTest "$reruns"
record retry_skip "${surefire[@]}" -Dtest=RetrySkipTest "$reruns"
record retry_crash "${surefire[@]}" -Dtest=RetryCrashTest "$reruns"
record retry_before_all "${surefire[@]}" -Dtest=RetrySetupTest "$reruns"
record parameterised "${surefire[@]}" -Dtest=ParameterTest
record parameterised_retry "${surefire[@]}" -Dtest=ParameterTest "$reruns"
record before_all_after_all "${surefire[@]}" -Dtest=BeforeAllTest,AfterAllTest
STOP_MODE="exit" record system_exit "${surefire[@]}" '-Dtest=Stop*'
STOP_MODE=halt record crash "${surefire[@]}" '-Dtest=Stop*'
STOP_MODE=halt record crash_fork_per_class "${surefire[@]}" '-Dtest=Stop*' -DreuseForks=false
STOP_MODE=hang record fork_timeout "${surefire[@]}" '-Dtest=Stop*' -Dsurefire.timeout=8
STOP_MODE=hang record timeout "${surefire[@]}" '-Dtest=Stop*' -Djunit.jupiter.execution.timeout.default=1s
STOP_MODE=signal record interrupt signal_at_marker INT group "${surefire[@]}" '-Dtest=Stop*'
STOP_MODE=fail record skip_after_failure "${surefire[@]}" '-Dtest=Stop*' -Dsurefire.skipAfterFailureCount=1

# Surefire 3.6 replaced the providers, and the 3.5 line is still in wide use.
record_version surefire 3.5.4
surefire+=(-Dsurefire.version=3.5.4)
record v3_5_retry "${surefire[@]}" -Dtest=RetryTest "$reruns"
record v3_5_retry_skip "${surefire[@]}" -Dtest=RetrySkipTest "$reruns"
STOP_MODE=halt record v3_5_crash "${surefire[@]}" '-Dtest=Stop*'
STOP_MODE=hang record v3_5_fork_timeout "${surefire[@]}" '-Dtest=Stop*' -Dsurefire.timeout=8
