package stop

import (
	"os"
	"syscall"
	"testing"
	"time"
)

var mode = os.Getenv("STOP_MODE")

func TestMain(m *testing.M) {
	switch mode {
	case "setup_fails":
		os.Exit(1)
	case "setup_exits_zero":
		os.Exit(0)
	case "teardown_fails":
		m.Run()
		os.Exit(1)
	case "fail_exit_zero":
		m.Run()
		os.Exit(0)
	}
	m.Run()
}

func TestBefore(t *testing.T) {}

// TestMiddle stops the run in the way that $STOP_MODE names.
func TestMiddle(t *testing.T) {
	switch mode {
	case "fail", "fail_exit_zero":
		t.Error("wrong voltage")
	case "panic":
		panic("nil device")
	case "exit":
		os.Exit(3)
	case "exit_once":
		if os.Mkdir("exited", 0o700) == nil {
			os.Exit(3)
		}
	case "syscall_exit_zero":
		syscall.Exit(0)
	case "kill":
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "signal":
		os.WriteFile(os.Getenv("MARKER_FILE"), nil, 0o600)
		time.Sleep(time.Minute)
	case "hang":
		time.Sleep(time.Minute)
	}
}

func TestAfter(t *testing.T) {}
