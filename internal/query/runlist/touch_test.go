package runlist

import (
	"path"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/index"
)

func TestAccesses(t *testing.T) {
	for want, e := range map[string]event.Event{
		"file /a file /b":   {Kind: event.File, Op: event.Rename, Target: "/a", Dest: "/b"},
		"file /a file /l":   {Kind: event.File, Op: event.Read, Target: "/a", Typed: "/l"},
		"file /sh file /s":  {Kind: event.Process, Op: event.Exec, Target: "/sh", Script: "/s"},
		"file /docker.sock": {Kind: event.Net, Op: event.Connect, Target: "/docker.sock", Proto: "unix"},
		"host a.example":    {Kind: event.Net, Op: event.Connect, Target: "192.0.2.1:443", Host: "A.example"},
		"host 2001:db8::1":  {Kind: event.Net, Op: event.Send, Target: "[2001:db8::1]:53"},
		"host b.example":    {Kind: event.Net, Op: event.Lookup, Target: "b.example"},
		"":                  {Kind: event.Net, Op: event.Listen, Target: "127.0.0.1:80"},
	} {
		t.Run(string(e.Op)+" "+want, func(t *testing.T) {
			var got []string
			for _, touch := range Accesses(&event.Attributed{Event: &e}) {
				if touch.Name != "" {
					got = append(got, touch.Kind, touch.Name)
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("Accesses: got %q, want %q", got, want)
			}
		})
	}
}

// Without slashes, a glob must match as in package path.
func FuzzGlobPattern(f *testing.F) {
	for _, seed := range [][2]string{{"a*.[ch]", "ab.c"}, {"[^a-c]?", "dé"}, {"(a|b)+", "a"}, {"[]a]", "]"}, {"[z-a]", "b"}, {"*", "\n"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		filter := index.Filter{Target: "/" + glob}
		if filter.Check() != nil {
			return
		}
		pattern, err := GlobPattern(filter.Target, "", "")
		want, otherSyntax := path.Match(glob, name)
		if err != nil || otherSyntax != nil || strings.ContainsAny(glob+name, "/\\!\uFFFD") || strings.Contains(glob, "*") && len(name) != len([]rune(name)) {
			return
		}
		if got := pattern.MatchString("/" + name); got != want {
			t.Errorf("%q as %s on %q: got %v, want %v", glob, pattern, name, got, want)
		}
	})
}
