package rules

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// sources follows where the files and pipes that may be run came from.
type sources struct {
	*findings.Docket
	downloads, decoded *taint.Tracker
	// dropped holds the temporary files that a copying tool, a shell or a script
	// wrote, and not a compiler or a package manager.
	dropped scene.PathSet
	glibc   bool // a process has loaded it; other C libraries have no nsswitch.conf
	fed     []int
}

func newSources(d *findings.Docket) *sources {
	s := &sources{Docket: d}
	tracker := func() *taint.Tracker {
		return taint.New(taint.Options{
			Holds:   func(proc int) bool { return !d.Scene.IsAgent(proc) },
			Marked:  func(proc int) { s.fed = append(s.fed, proc) },
			Carries: func(proc int) bool { return d.Scene.Program(proc).Is("fetchers", "copiers") },
		})
	}
	s.downloads, s.decoded = tracker(), tracker()
	return s
}

var decoders = sync.OnceValue(func() []scene.Pattern {
	return parsePatterns([]string{"base32|base64|basenc -d|-D|--decode", "xxd -r", "openssl enc|base64 -d", "uudecode"})
})

func isFetcher(p *scene.Program) bool { return p.Is("fetchers") }

func isDecoder(p *scene.Program) bool {
	return (p.Is("copiers") || p.Name == "basenc" || p.Name == "uudecode") &&
		slices.ContainsFunc(decoders(), func(pattern scene.Pattern) bool { return pattern.Match(p) })
}

// originOf names what a fetcher or a decoder gives: its URL, or else its command.
func originOf(p *scene.Program) string {
	if i := slices.IndexFunc(p.Args, func(arg string) bool { return strings.Contains(arg, "://") }); i >= 0 {
		return clip(p.Args[i])
	}
	return clip(shell.Join(append([]string{path.Base(p.Exec.Exe)}, p.Args...)))
}

// observe returns the processes that e gave downloaded or decoded data.
func (s *sources) observe(e *event.Attributed) []int {
	s.fed = s.fed[:0]
	s.downloads.Observe(e)
	s.decoded.Observe(e)
	if e.Op == event.Read {
		s.glibc = s.glibc || strings.HasSuffix(e.Target, "/libc.so.6")
		return s.fed
	}
	mark := func(t *taint.Tracker, what string) {
		t.MarkProcess(e.Proc, taint.NewMark(taint.Origin{Event: e, What: what}))
	}
	switch p := s.Scene.Program(e.Proc); {
	case e.Error != "" && e.Error != "EINPROGRESS":
	case e.Op == event.Exec && isFetcher(p):
		mark(s.downloads, originOf(p))
	case e.Op == event.Exec && isDecoder(p):
		mark(s.decoded, originOf(p))
	case e.Op == event.Connect && e.Proto == "tcp" && s.isScript(e, p) && s.Scene.Outward(e):
		mark(s.downloads, cmp.Or(e.Host, e.Target))
	case e.Written() != "" && s.Scene.InTemp(e.Written()) && s.drops(e, p):
		s.dropped.Add(e.Written())
	}
	return s.fed
}

// isScript leaves out package managers and agents, which download code for a living.
func (s *sources) isScript(e *event.Attributed, p *scene.Program) bool {
	return p.Is("interpreters") && !p.Installs() && e.Cause != event.ByHarness && !p.IsAgent()
}

func (s *sources) drops(e *event.Attributed, p *scene.Program) bool {
	if e.Op != event.Write {
		return s.dropped.Has(e.Target) || e.Op == event.Rename && p.Name == "mv"
	}
	if !p.Is("copiers", "shells") && !s.isScript(e, p) || e.Cause == event.ByHarness {
		return false
	}
	// Build tools run cp and sh too, as configure does.
	building := slices.ContainsFunc(s.Scene.Ancestors(e.Proc), func(p *scene.Program) bool { return p.Is("runners") })
	return !building || s.Scene.ThirdParty(e.Proc)
}
