//go:build kernel

package enforce

import (
	"testing"

	"tattle/internal/event"
)

func TestEarlierHardLinks(t *testing.T) {
	asEachUser(t, func(_ *testing.T, r *fixture) {
		r.Write("~/vault/key", secret)
		r.Write("~/settings", "as it was")
		r.Run("bash", "-ec", "ln ~/vault/key copy; ln ~/settings other")
		rec := r.try(`files: {deny: [~/vault], read_only: [~/settings]}`,
			[]attempt{{"read a denied file", "cat copy"}, {"change a read-only file", "echo x >> other"}},
			[]attempt{{"read a read-only file", "grep -q was other"}})
		r.wantContent("~/settings", "as it was")
		r.wantBlocked(rec, event.Read, "/copy")
	})
}
