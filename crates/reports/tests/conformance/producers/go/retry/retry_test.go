package retry

import (
	"os"
	"testing"
)

// countAttempt returns the 1-based attempt number of t, counted across processes.
func countAttempt(t *testing.T) int {
	path := t.Name() + ".attempts"
	marks, _ := os.ReadFile(path)
	if err := os.WriteFile(path, append(marks, '.'), 0o600); err != nil {
		t.Fatal(err)
	}
	return len(marks) + 1
}

func TestFlaky(t *testing.T) {
	if attempt := countAttempt(t); attempt < 3 {
		t.Errorf("attempt %d failed", attempt)
	}
}

func TestBroken(t *testing.T) { t.Error("wrong voltage") }

func TestStable(t *testing.T) {}
