# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_python robotframework==7.5.1 robotframework-retryfailed==0.2.0
outputs=(--outputdir reports --xunit xunit.xml)
robot=(robot "${outputs[@]}")

# record_robot SCENARIO COMMAND...: records the output directory, then the xunit file alone.
record_robot() {
    record "$@"
    record_subset "$1_xunit" "$1" xunit.xml
}

# rerun_and_merge DIRECTORY SUITE: keeps the outputs of three runs in DIRECTORY and merges them.
rerun_and_merge() {
    local run=(robot --outputdir "$1" --log NONE --report NONE)
    "${run[@]}" --output first.xml "$2"
    "${run[@]}" --output second.xml --rerunfailed "$1/first.xml" "$2"
    "${run[@]}" --output third.xml --rerunfailed "$1/second.xml" --runemptysuite "$2"
    rebot "${outputs[@]}" --output output.xml --merge "$1"/{first,second,third}.xml
}

record pass "${robot[@]}" pass.robot
record_robot mixed "${robot[@]}" mixed.robot
record empty "${robot[@]}" --include no_such_tag --runemptysuite pass.robot
record_robot dryrun "${robot[@]}" --dryrun retry.robot
record_robot rerun_merge rerun_and_merge runs retry.robot
record rerun_merge_with_inputs rerun_and_merge reports retry.robot
record rerun_merge_skip rerun_and_merge runs retry_skip.robot
record retryfailed "${robot[@]}" --listener RetryFailed:2 retry.robot
record retryfailed_keep "${robot[@]}" --listener RetryFailed:2:True retry.robot
record timeout "${robot[@]}" -v BODY:Hang stop.robot
record crash "${robot[@]}" -v BODY:AbortProcess stop.robot
record_robot exit_on_failure "${robot[@]}" --exitonfailure -v BODY:Fail stop.robot
record fatal_error "${robot[@]}" -v BODY:FatalError stop.robot
record suite_setup "${robot[@]}" -v SUITE_SETUP:Fail stop.robot
record_robot suite_teardown "${robot[@]}" -v SUITE_TEARDOWN:Fail stop.robot
record_robot interrupt signal_at_marker TERM process "${robot[@]}" -v BODY:WaitForSignal stop.robot
record interrupt_in_teardown signal_at_marker INT process "${robot[@]}" -v TEARDOWN:WaitForSignal stop.robot
record_robot interrupt_skip_on_failure signal_at_marker TERM process "${robot[@]}" --settag unstable \
    --skiponfailure unstable -v BODY:WaitForSignal stop.robot
