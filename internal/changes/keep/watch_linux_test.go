package keep

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestManyOpenFilesAreWatched(t *testing.T) {
	x := newFixture(t)
	th := x.start()
	files := make([]*os.File, 3*watchFrom)
	for i := range files {
		var err error
		files[i], err = th.open(fmt.Sprint(i), os.O_WRONLY|os.O_CREATE)
		x.check(err)
	}
	x.waitFor(func() bool { return len(x.k.closes.open) == len(files) })

	// The first file stays open under another name, and the second through another descriptor.
	x.check(th.rename("0", "moved", 0))
	again, err := th.open("1", os.O_WRONLY)
	x.check(err)
	x.check(files[1].Close())
	files[1] = again
	want := []string{`after moved file "content 0"`}
	for i, f := range slices.Backward(files) {
		x.waitFor(func() bool { return len(x.k.steps) == i+1 })
		_, err := fmt.Fprint(f, "content ", i)
		x.check(err)
		x.check(f.Close())
		if i > 0 {
			want = append(want, fmt.Sprintf(`after %d file "content %[1]d"`, i))
		}
	}
	x.waitFor(func() bool { return len(x.k.steps)+len(x.k.closes.open) == 0 })
	got := x.describe(x.finish())
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("got %q, want %q among them", got, line)
		}
	}
}
