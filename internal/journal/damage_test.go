//go:build linux

package journal

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tattle/internal/event"
	"tattle/test/property"
)

// A reading is all that a reader gets from a run.
type reading struct {
	events []*event.Event // without the gap
	damage string
	ended  bool
	err    error
}

// reread opens r anew, as a command would, and checks what holds for any reading.
func reread(t interface{ Fatalf(string, ...any) }, r *Run) (got reading) {
	if r.store != nil {
		r = r.store.open(r.ID)
	}
	for e, err := range r.Events() {
		switch {
		case err != nil:
			return reading{err: err}
		case e.Seq != int64(len(got.events)+1) || e.Seq == 1 && !isStart(e):
			t.Fatalf("got %+v after %d events, want a start event and then no holes", e, len(got.events))
		case e.Op == event.Damaged && !e.Unverified:
			got.damage = e.Reason
		default:
			got.events, got.ended = append(got.events, e), got.ended || e.Kind == event.Run && e.Op == event.End
		}
	}
	return got
}

func (got reading) whole() bool { return got.err == nil && got.ended && got.damage == "" }

func (got reading) allMarked() bool {
	return !slices.ContainsFunc(got.events, func(e *event.Event) bool { return !e.Unverified })
}

func TestDamagedLines(t *testing.T) {
	r := sealed(t, 9)
	whole := slices.Collect(strings.Lines(string(unpack(t, r))))
	const total, at = 11, 7 // events, and the line of the read of /file/4
	for _, c := range []struct {
		name   string
		change func(lines []string) []string
		events int
		damage string
	}{
		{"edited", func(l []string) []string { l[at] = strings.Replace(l[at], "file/", "fine/", 1); return l }, total, "between lines 7 and 10"},
		{"removed", func(l []string) []string { return slices.Delete(l, at, at+1) }, total - 1, "edited, removed or moved"},
		{"added", func(l []string) []string { return slices.Insert(l, at, l[2]) }, total + 1, "edited, removed or moved"},
		{"reordered", func(l []string) []string { l[at], l[at-1] = l[at-1], l[at]; return l }, total, "edited, removed or moved"},
		{"garbled", func(l []string) []string { l[at] = "\x00{\xff\n"; return l }, total - 1, "edited, removed or moved"},
		{"block removed", func(l []string) []string { return slices.Delete(l, 2, 6) }, total - 3, "edited, removed or moved"},
		{"no first line", func(l []string) []string { return l[1:] }, total, "between lines 1 and 1"},
		{"no first block", func(l []string) []string { return l[2:] }, total, "edited, removed or moved"},
		{"no seal", func(l []string) []string { return l[:len(l)-1] }, total, "no seal after event 11"},
		{"no chain", func(l []string) []string {
			return slices.DeleteFunc(l, func(line string) bool { return !strings.HasPrefix(line, `{"seq"`) })
		}, total, "no seal after event 0"},
		{"wrong signer", func(l []string) []string { l[len(l)-1] = strings.Replace(l[len(l)-1], "@", "@@", 1); return l }, total, "signature is wrong"},
		{"added after the seal", func(l []string) []string { return append(l, l[at]) }, total + 1, "added after the seal"},
		{"broken config", func(l []string) []string { l[0] = strings.Replace(l[0], "}", `,"config":7}`, 1); return l }, total, "between lines 1 and 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			overwrite(t, r, []byte(strings.Join(c.change(slices.Clone(whole)), "")))
			got := reread(t, r)
			if got.err != nil || len(got.events) != c.events || !strings.Contains(got.damage, c.damage) || !got.allMarked() {
				t.Fatalf("got %d events, damage %q and error %v, want %d unverified ones and %q", len(got.events), got.damage, got.err, c.events, c.damage)
			}
			if start := got.events[0]; start.ID != r.ID || start.Config != nil {
				t.Errorf("got the start event %+v, want the run's id and no config", start)
			}
			if v := r.Verify(""); v.OK || v.Problem != got.damage {
				t.Errorf("Verify: got %+v, want the problem %q", v, got.damage)
			}
		})
	}
}

func TestCutsAndFlipsLoseLittleAndNeverPassForWhole(t *testing.T) {
	r := sealed(t, 1000)
	want, path := reread(t, r).events, filepath.Join(r.Dir, sealedFile)
	packed, err := os.ReadFile(path)
	check(t, err)
	const perFrame = 60 // more events than a frame of this run holds
	property.Check(t, func(t *rapid.T) {
		// rapid favours small numbers, so the draw is also counted from the end, and spread out.
		n := rapid.IntRange(0, len(packed)-1).Draw(t, "n")
		at := rapid.SampledFrom([]int{n, len(packed) - 1 - n, n * 7919 % len(packed)}).Draw(t, "at")
		data, least := slices.Clone(packed), len(want)-2*perFrame
		if mask := rapid.Byte().Draw(t, "flip"); rapid.Bool().Draw(t, "cut") || mask == 0 {
			data, least = data[:at], len(want)*at/len(packed)-2*perFrame
		} else {
			data[at] ^= mask
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		switch got := reread(t, r); {
		case r.store.open(r.ID).Newer(): // the flip hit the format's number
		case got.whole() != r.Verify("").OK:
			t.Fatalf("got whole = %v and %+v, want them to agree", got.whole(), r.Verify(""))
		case got.whole() && !reflect.DeepEqual(got.events, want):
			t.Fatalf("got other events in a run that passes for whole")
		case !got.whole() && (got.err == nil && got.damage == "" || !got.allMarked()):
			t.Fatalf("got damage %q and allMarked = %v, want a reason and marks", got.damage, got.allMarked())
		case len(got.events) < least:
			t.Fatalf("got %d events and error %v, want at least %d", len(got.events), got.err, least)
		}
	})
}

func TestATornLastLineIsNoDamage(t *testing.T) {
	w := begin(t, OpenStore(t.TempDir()), event.Event{})
	check(t, w.Append(event.AssertRedacted(read(0))))
	check(t, w.Flush())
	check(t, w.file.append([]byte(`{"seq":3,"kind":"file","op":"read"}`+"\n"+`{"seq":4,"ki`)))
	for _, state := range []State{Live, Abandoned} {
		if got := reread(t, w.Run()); w.Run().State() != state || len(got.events) != 3 || got.damage != "" || got.events[2].Unverified {
			t.Errorf("%s: got state %s and %+v, want 3 events and no damage", state, w.Run().State(), got)
		}
		w.file.Close()
	}
}

func TestALiveJournalIsChecked(t *testing.T) {
	w := begin(t, OpenStore(t.TempDir()), event.Event{Target: "agent"})
	defer w.Close()
	text, err := os.ReadFile(filepath.Join(w.run.Dir, plainFile))
	check(t, err)
	_, err = w.file.WriteAt([]byte("A"), int64(bytes.Index(text, []byte("agent"))))
	check(t, err)
	if got := reread(t, w.Run()); !strings.Contains(got.damage, "edited") {
		t.Errorf("got %+v, want damage by an edit", got)
	}
}

func TestAJournalThatWasSavedAgainIsWhole(t *testing.T) {
	r := sealed(t, 5)
	text := unpack(t, r)
	zstd := exec.Command("zstd", "-qfo", filepath.Join(r.Dir, sealedFile))
	zstd.Stdin = bytes.NewReader(text)
	check(t, zstd.Run())
	if got := reread(t, r); !got.whole() || r.State() != Sealed || r.End() == nil {
		t.Errorf("compressed again: got %+v in state %s, want it whole and sealed", got, r.State())
	}
	path := filepath.Join(t.TempDir(), "copy.jsonl")
	check(t, os.WriteFile(path, append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), 0o600))
	copied, err := OpenFile(path)
	if check(t, err); !reread(t, copied).whole() {
		t.Errorf("with a byte-order mark and CRLF: got %+v, want it whole", reread(t, copied))
	}
}

func TestARunFromAnotherStoreIsUnverifiedUntilItsKeyIsAdded(t *testing.T) {
	own, other := sealed(t, 1), sealed(t, 1)
	check(t, os.CopyFS(filepath.Join(own.store.RunsDir(), other.ID), os.DirFS(other.Dir)))
	copied := own.store.open(other.ID)
	before := copied.Version()
	if got := reread(t, copied); !strings.Contains(got.damage, "another store") || !got.allMarked() {
		t.Errorf("got %+v, want unverified events and a reason that mentions another store", got)
	}
	key, err := os.ReadFile(filepath.Join(other.store.Dir, publicKeyFile))
	check(t, err)
	check(t, appendFile(filepath.Join(own.store.Dir, publicKeyFile), key))
	if !reread(t, copied).whole() || !reread(t, own).whole() || copied.Version() == before {
		t.Errorf("with both keys: got %+v and %+v, want both whole, and a new version", reread(t, copied), reread(t, own))
	}
}

func TestANewSigningKeyLeavesEarlierRunsWhole(t *testing.T) {
	earlier := sealed(t, 1)
	check(t, os.Remove(filepath.Join(earlier.store.Dir, keyFile)))
	for _, r := range []*Run{finish(t, begin(t, earlier.store, event.Event{})), earlier} {
		if v := r.Verify(""); !v.OK {
			t.Errorf("got %+v, want OK", v)
		}
	}
}

func FuzzRead(f *testing.F) {
	r := sealed(f, 4)
	want, path := reread(f, r).events, filepath.Join(r.Dir, sealedFile)
	packed, err := os.ReadFile(path)
	check(f, err)
	f.Add(packed)
	f.Add(packed[:len(packed)-20])
	f.Add(packed[20:])
	f.Add(unpack(f, r))
	f.Add(bytes.Repeat([]byte(frameMagic), 1000))
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(path, data, 0o600))
		got := reread(t, r)
		if v := r.Verify(""); got.whole() != v.OK || v.OK && !reflect.DeepEqual(got.events, want) {
			t.Errorf("got %+v and %+v, want only the original events to be whole and to verify", got, v)
		}
		if file, err := OpenFile(path); err == nil {
			for e, err := range file.Events() {
				if e == nil && err == nil {
					t.Error("got neither an event nor an error")
				}
			}
			file.State()
		}
	})
}

// BenchmarkCheck measures what a reader spends on the hash chain and the seal.
func BenchmarkCheck(b *testing.B) {
	const events = 100_000
	w := begin(b, OpenStore(b.TempDir()), event.Event{})
	for i := range events {
		check(b, w.Append(event.AssertRedacted(read(i))))
	}
	r := finish(b, w)
	f, err := r.openJournal()
	check(b, err)
	defer f.Close()
	for b.Loop() {
		check(b, r.newChecker("").checkFile(f))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/events, "ns/event")
}
