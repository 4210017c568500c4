# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
require_command ssh openssh-client
install_python pytest==9.2.0 labgrid==26.1
pytest=(python with_closed_port.py pytest -v --tb=short -p no:cacheprovider --junitxml=reports/junit.xml)

export BOARD_DRIVER=SerialDriver
record coordinator "${pytest[@]}" --lg-env coordinator.yaml
record network_serial "${pytest[@]}" --lg-env network_serial.yaml
record serial_device "${pytest[@]}" --lg-env serial_device.yaml
BOARD_DRIVER=SSHDriver record ssh "${pytest[@]}" --lg-env ssh.yaml
