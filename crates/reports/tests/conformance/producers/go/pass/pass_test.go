package pass

import "testing"

func TestBoot(t *testing.T) {}

func TestRail(t *testing.T) {
	t.Run("3V", func(t *testing.T) {})
	t.Run("5V", func(t *testing.T) {})
}
