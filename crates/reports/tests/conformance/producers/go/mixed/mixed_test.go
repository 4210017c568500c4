package mixed

import "testing"

func TestPass(t *testing.T) {}

func TestFail(t *testing.T) { t.Error("wrong voltage") }

func TestSkip(t *testing.T) { t.Skip("no modem") }

func TestRail(t *testing.T) {
	t.Run("3V", func(t *testing.T) {})
	t.Run("5V", func(t *testing.T) { t.Error("wrong voltage") })
}
