//go:build full

package shim

import "testing"

func TestInitLineInZshAndFish(t *testing.T) {
	checkInitLine(t, "zsh", "zsh", "-f", "-o", "extendedglob", "-euc")
	checkInitLine(t, "fish", "fish", "--no-config", "-c")
}
