# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_python pytest==9.2.0 pytest-rerunfailures==16.7 pytest-xdist==3.9.0 pytest-timeout==2.4.0 \
    flaky==3.8.1 pytest-retry==1.7.0
# The retry plugins conflict, so each scenario loads only the plugins that it names.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=.
reruns=(-p rerunfailures --reruns 2)

record pass pytest test_pass.py
record mixed pytest test_mixed.py
record empty pytest test_pass.py -k no_such_test
record missing_path pytest test_pass.py test_missing.py
record collect_only pytest test_pass.py --collect-only
record setup_only pytest test_pass.py --setup-only
record setup_plan pytest test_pass.py --setup-plan
record setup_teardown_errors pytest test_phases.py
record collection_error pytest test_pass.py test_import_error.py
record collection_error_continue pytest test_pass.py test_import_error.py --continue-on-collection-errors
record module_skip pytest test_pass.py test_module_skip.py
record internal_error pytest test_pass.py -p internal_error
record subtests pytest test_subtests.py
record subtests_pass pytest test_subtests.py::test_all_pass

STOP_MODE=fail record exit_first pytest test_stop.py -x
STOP_MODE="exit" record pytest_exit pytest test_stop.py
STOP_MODE=exit_zero record pytest_exit_zero pytest test_stop.py
STOP_MODE=abort record crash pytest test_stop.py
STOP_MODE=os_exit record crash_exit_zero pytest test_stop.py
STOP_MODE=signal record interrupt signal_at_marker INT group pytest test_stop.py
STOP_MODE=signal_in_setup record interrupt_in_setup signal_at_marker INT group pytest test_stop.py
STOP_MODE=signal_in_teardown record interrupt_in_teardown signal_at_marker INT group pytest test_stop.py
STOP_MODE=hang record timeout pytest test_stop.py -p timeout --timeout 1
STOP_MODE=hang record timeout_thread pytest test_stop.py -p timeout --timeout 1 --timeout-method thread
STOP_MODE=slow record session_timeout pytest test_stop.py -p timeout --session-timeout 1.5

record retry pytest test_retry.py "${reruns[@]}"
record retry_pass pytest test_retry.py "${reruns[@]}" -k 'not broken'
record retry_xdist pytest test_retry.py "${reruns[@]}" -p xdist -n 2
record retry_setup_teardown pytest test_retry_phases.py "${reruns[@]}"
record retry_skip pytest test_retry_skip.py "${reruns[@]}"
record retry_interrupt signal_at_marker INT group pytest test_retry_interrupt.py "${reruns[@]}"
record retry_interrupt_between signal_at_marker INT group pytest test_retry_interrupt.py "${reruns[@]}" \
    -p signal_in_delay
record retry_xdist_crash pytest test_retry_crash.py "${reruns[@]}" -p xdist -n 1
record flaky_plugin pytest test_retry.py -p flaky --force-flaky --max-runs 3
record retry_plugin pytest test_retry.py -p pytest-retry --retries 2

STOP_MODE=abort record xdist_crash pytest test_stop.py -p xdist -n 1
STOP_MODE=abort record xdist_crash_no_restart pytest test_stop.py -p xdist -n 1 --max-worker-restart 0
STOP_MODE=signal record xdist_interrupt signal_at_marker INT group pytest test_stop.py -p xdist -n 1
record xdist_each pytest test_each.py -p xdist -n 2 --dist each
