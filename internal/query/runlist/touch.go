package runlist

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/realpath"
)

// An Access is one kind of action by a run on a file or a host.
type Access struct {
	Kind  string   `json:"kind"` // File or Host
	Name  string   `json:"name"`
	Op    event.Op `json:"op"`
	Error string   `json:"error,omitempty"`
}

// The kinds of Access.
const (
	File = "file"
	Host = "host"
)

// A Touch is the first of a run's events with one Access.
type Touch struct {
	Access
	Seq int64 `json:"seq"`
	// Change is the run's net change to the file. Only the first touch that altered the file has
	// it, and none in a fleet. Op does not tell: many tools save a file by a rename.
	Change netchange.Kind `json:"change,omitempty"`
}

// MaxTouches is how many touches are shown of one run. Changes come first, and reads last.
const MaxTouches = 5

// Accesses returns what an event touches. The unused elements have no Name.
func Accesses(e *event.Attributed) (list [3]Access) {
	of := func(kind, name string) Access { return Access{kind, name, e.Op, e.Error} }
	switch {
	case e.Kind == event.File && strings.HasPrefix(e.Typed, "/") && !strings.HasPrefix(e.Typed, "/proc/self/fd/"): // such as a symbolic link's own name
		return [3]Access{of(File, e.Target), of(File, e.Dest), of(File, e.Typed)}
	case e.Kind == event.File:
		return [3]Access{of(File, e.Target), of(File, e.Dest)}
	case e.Kind == event.Process && e.Op == event.Exec:
		return [3]Access{of(File, e.Target), of(File, e.Script)}
	case e.Kind == event.HTTP:
		list[0] = of(Host, e.Host)
	case e.Kind != event.Net:
	case e.Op == event.Lookup:
		list[0] = of(Host, e.Target)
	case e.Op != event.Connect && e.Op != event.Send:
	case e.Proto == "unix":
		list[0] = of(File, e.Target)
	default:
		address, _, _ := net.SplitHostPort(e.Target)
		list[0] = of(Host, cmp.Or(e.Host, address))
	}
	if list[0].Kind == Host {
		list[0].Name = strings.ToLower(list[0].Name)
	}
	return list
}

// touches is a run's touches in order. Each is six fields that end with fieldEnd: kind, name,
// op, error, seq and change. A run has thousands, which as JSON would take ten times as long to search.
type touches []byte

const fieldEnd = "\xff" // never part of UTF-8

func (list touches) append(t Touch) touches {
	for _, field := range []string{t.Kind, t.Name, string(t.Op), t.Error, strconv.FormatInt(t.Seq, 10), string(t.Change)} {
		list = append(append(list, strings.ToValidUTF8(field, "\uFFFD")...), fieldEnd...)
	}
	return list
}

func (list touches) all(yield func(Touch) bool) {
	for rest := string(list); rest != ""; {
		var fields [6]string
		for i := range fields {
			fields[i], rest, _ = strings.Cut(rest, fieldEnd)
		}
		seq, _ := strconv.ParseInt(fields[4], 10, 64) // only a forged cache has no number here
		if !yield(Touch{Access{fields[0], fields[1], event.Op(fields[2]), fields[3]}, seq, netchange.Kind(fields[5])}) {
			return
		}
	}
}

// clone returns an Access that does not hold on to the larger text that a's strings are part of.
func (a Access) clone() Access {
	return Access{strings.Clone(a.Kind), strings.Clone(a.Name), event.Op(strings.Clone(string(a.Op))), strings.Clone(a.Error)}
}

// maxKept bounds an entry. A run that has more touches is read again to search them.
const maxKept = 100_000

// A touchSet collects a run's touches.
type touchSet struct {
	only *Target // nil for all
	seen map[Access]struct{}
	list []Touch
	// firstChange has, for each path, the index in list of the first touch that altered it.
	firstChange map[string]int
	cut         bool // there were more than maxKept
}

func (s *touchSet) add(e *event.Attributed) {
	for _, a := range Accesses(e) {
		if a.Name == "" || s.cut || s.only != nil && !s.only.matchesEitherWay(a) {
			continue
		}
		if _, seen := s.seen[a]; seen {
			continue
		}
		a = a.clone()
		if _, changed := s.firstChange[a.Name]; !changed && e.Error == "" && slices.Contains(e.ChangedPaths(), a.Name) {
			s.firstChange[a.Name] = len(s.list)
		}
		s.seen[a], s.list = struct{}{}, append(s.list, Touch{Access: a, Seq: e.Seq})
		s.cut = len(s.seen) == maxKept
	}
}

// encode returns the touches, marked with the run's net changes.
func (s *touchSet) encode(changes []netchange.Change) (list touches) {
	for _, c := range changes {
		for _, name := range []string{c.Path, c.From} {
			if i, ok := s.firstChange[name]; ok {
				s.list[i].Change = c.Kind
			}
		}
	}
	for _, t := range s.list {
		list = list.append(t)
	}
	return list
}

// A Target is the meaning of --touched, for this machine's runs and a fleet's. An Access
// matches if it matches any field that is set.
type Target struct {
	Host string
	// Paths are files, or directories with all that is below them.
	Paths []string
	// Pattern matches files and hosts. It is in RE2, which ClickHouse reads too.
	Pattern *regexp.Regexp
	// Prefix starts every name that Pattern matches.
	Prefix string
	// literal is in every name that Pattern matches, and much quicker to look for.
	literal string
	// Otherwise is the meaning to use if no run matches this one.
	Otherwise *Target
}

// ParseTarget reads an absolute path, a host or a glob. A relative path matches from any
// directory down. A bare name is a host or, if no run touched such a host, a relative path.
func ParseTarget(what string) (*Target, error) {
	what = event.Escape(what)
	wild := strings.IndexAny(what, "*?[")
	switch {
	case what == "":
		return nil, errors.New("give a path, a host or a glob")
	case isAnchored(what):
		return nil, fmt.Errorf("runs have no directory in common: give a whole path, or %q for any directory", "*/"+strings.TrimLeft(what, "~./"))
	case wild < 0 && what[0] == '/':
		return &Target{Paths: []string{path.Clean(what)}}, nil
	}
	if err := (index.Filter{Target: what}).Check(); err != nil {
		return nil, err
	}
	pattern, err := GlobPattern(cmp.Or(strings.TrimRight(what, "/"), what), "", "")
	if err != nil {
		return nil, err
	}
	// Brackets are common in the names of files, so the text also matches as it is.
	source := strings.TrimSuffix(pattern.String(), ")$") + "|" + regexp.QuoteMeta(what)
	if what[0] != '/' {
		source += "|.*/" + regexp.QuoteMeta(what)
	}
	t := &Target{literal: what[strings.LastIndexAny(what, "*?]")+1:]}
	if wild > len(t.literal) {
		t.literal = what[:wild]
	}
	t.literal = strings.Trim(t.literal, "/")
	if t.Pattern, err = regexp.Compile(source + ")(?s:/.*)?$"); err != nil {
		return nil, err
	}
	switch {
	case what[0] == '/':
		t.Prefix = what[:wild]
	case wild < 0 && !strings.Contains(what, "/"):
		return &Target{Host: strings.ToLower(what), Otherwise: t}, nil
	}
	return t, nil
}

// isAnchored reports whether a path starts with the home or the working directory.
func isAnchored(what string) bool {
	first, _, _ := strings.Cut(what, "/")
	return first == "~" || first == "." || first == ".."
}

// ParseLocalTarget is ParseTarget for this machine's runs. It also takes a path from the home or
// the working directory, which is what a relative path means if that exists.
func ParseLocalTarget(what string) (*Target, error) {
	_, missing := os.Lstat(what)
	if missing != nil && !isAnchored(what) && !filepath.IsAbs(what) {
		return ParseTarget(what)
	}
	base, rest := ".", what
	if filepath.IsAbs(what) {
		base = "/"
	} else if what == "~" || strings.HasPrefix(what, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		base, rest = home, what[1:]
	}
	base, err := filepath.Abs(base)
	if err != nil {
		return nil, err
	}
	// Events have resolved paths, and the user may have typed one with a symbolic link.
	base = realpath.Resolve(base)
	typed := filepath.Join(base, rest)
	if missing != nil && strings.ContainsAny(rest, "*?[") {
		return ParseTarget(filepath.Join(quoteGlob(base), rest))
	}
	t := &Target{Paths: event.EscapeAll(slices.Compact([]string{typed, filepath.Join(realpath.Resolve(filepath.Dir(typed)), filepath.Base(typed)), realpath.Resolve(typed)}))}
	if !strings.Contains(what, "/") && !isAnchored(what) {
		return &Target{Host: strings.ToLower(what), Otherwise: t}, nil
	}
	return t, nil
}

var quoteGlob = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace

func (t *Target) matches(a Access) bool {
	return a.Kind == Host && a.Name == t.Host ||
		a.Kind == File && slices.ContainsFunc(t.Paths, func(dir string) bool { return glob.Within(a.Name, dir) }) ||
		t.Pattern != nil && strings.Contains(a.Name, t.literal) && t.Pattern.MatchString(a.Name)
}

func (t *Target) matchesEitherWay(a Access) bool {
	return t.matches(a) || t.Otherwise != nil && t.Otherwise.matches(a)
}

// pick returns the touches to show of those that t matches.
func (t *Target) pick(list touches) []Touch {
	var changed, others, reads []Touch
	for touch := range list.all {
		group := &others
		if touch.Change != "" {
			group = &changed
		} else if touch.Op == event.Read || touch.Op == event.List {
			group = &reads
		}
		if len(*group) < MaxTouches && t.matches(touch.Access) {
			*group = append(*group, Touch{touch.clone(), touch.Seq, netchange.Kind(strings.Clone(string(touch.Change)))})
		}
	}
	all := slices.Concat(changed, others, reads)
	return all[:min(len(all), MaxTouches)]
}

// GlobPattern turns the Target of an [index.Filter] into RE2.
func GlobPattern(target, home, workspace string) (*regexp.Regexp, error) {
	var choices []string
	for _, choice := range (index.Filter{Target: target}).Globs(home, workspace) {
		choices = append(choices, globPart().ReplaceAllStringFunc(choice, func(part string) string {
			switch {
			case part == "*":
				return ".*"
			case part == "?":
				return "."
			case len(part) > 1 && part[0] == '[':
				return "[" + inClass.Replace(part[1:len(part)-1]) + "]"
			}
			return regexp.QuoteMeta(part)
		}))
	}
	// The choices are in one group, because old ClickHouse servers extract a required substring
	// from a pattern, and get it wrong for a top-level |.
	pattern, err := regexp.Compile("^(?s:" + strings.Join(choices, "|") + ")$")
	if err != nil {
		return nil, fmt.Errorf("%q is not a glob: a range must run upwards, and the text be UTF-8", target)
	}
	return pattern, nil
}

var (
	globPart = lazyregexp.New(`(?s)\[(?:\^.|[^^])[^\]]*\]|.`)
	inClass  = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`)
)
