package parallel

import (
	"os"
	"testing"
	"time"
)

func TestBefore(t *testing.T) {}

func TestPausedA(t *testing.T) { t.Parallel() }

func TestPausedB(t *testing.T) { t.Parallel() }

// TestMiddle stops the run while the parallel tests are still paused.
func TestMiddle(t *testing.T) {
	switch os.Getenv("STOP_MODE") {
	case "panic":
		panic("nil device")
	case "exit":
		os.Exit(3)
	case "signal":
		os.WriteFile(os.Getenv("MARKER_FILE"), nil, 0o600)
		time.Sleep(time.Minute)
	case "hang":
		time.Sleep(time.Minute)
	}
}

func TestAfter(t *testing.T) {}
