package compare

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestShortNamesTellRunsApart(t *testing.T) {
	for _, c := range []struct {
		name        string
		names, want []string
	}{
		{"short names stay", []string{"one", "two"}, []string{"one", "two"}},
		{"no name, or the same one", []string{"", "fix", "fix"}, []string{"run0", "run1 fix", "run2 fix"}},
		{"a name that is another run's id", []string{"", "run0"}, []string{"run0", "run1 run0"}},
		{
			"the ends differ",
			[]string{"nightly-pricing-regression-claude", "nightly-pricing-regression-codex"},
			[]string{"nightly-…gression-claude", "nightly-…egression-codex"},
		},
		{
			"the middles differ",
			[]string{"nightly-pricing-run17-of-the-regression-suite", "nightly-pricing-run18-of-the-regression-suite"},
			[]string{"nightly…run17-of-the-re…", "nightly…run18-of-the-re…"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := Report{Names: c.names}
			for i := range c.names {
				r.Runs = append(r.Runs, fmt.Sprint("run", i))
			}
			if diff := cmp.Diff(c.want, r.ShortNamesWithin(24)); diff != "" {
				t.Errorf("mismatch (-want +got):\n%s", diff)
			}
		})
	}
}
