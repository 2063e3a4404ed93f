package runlist

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/period"
	"tattle/internal/query/summary"
	"tattle/internal/sys/glob"
)

// A Filter selects the runs that match every field that is set.
type Filter struct {
	Labels []string // each K=V, or K
	// Period selects the runs that were going on at any time in it.
	Period period.Period
	// Here selects the runs of the working directory: see [here].
	Here   bool
	Folder string // the whole workspace
	Worst  event.Severity
	State  journal.State
	// Touched is a path, a host or a glob: see [ParseLocalTarget].
	Touched string
	// Search has texts that the conversation must contain: see [term].
	Search []string
	// Words is like Search, but each may also be in the run's id, name, command, folder,
	// machine or a label's key or value.
	Words []string
}

// HasLabels reports whether labels has every one of want, each K=V or just K.
func HasLabels(labels map[string]string, want []string) bool {
	for _, label := range want {
		key, wantValue, withValue := strings.Cut(label, "=")
		if value, ok := labels[key]; !ok || withValue && value != wantValue {
			return false
		}
	}
	return true
}

// Check reports a value that cannot be used.
func (f Filter) Check() error {
	const maxTerms, maxLength = 32, 4096
	terms := slices.Concat(f.Search, f.Words)
	if len(terms) > maxTerms || slices.ContainsFunc(terms, func(text string) bool { return len(text) > maxLength }) {
		return fmt.Errorf("a search can have up to %d texts, of up to %d bytes each", maxTerms, maxLength)
	}
	if slices.ContainsFunc(terms, func(text string) bool { return normalise(text) == "" }) {
		return errors.New("the text to search for is empty")
	}
	if f.Touched == "" {
		return nil
	}
	_, err := ParseLocalTarget(f.Touched)
	return err
}

// NeedsAnalysis reports whether a run must be read to tell if it matches.
func (f Filter) NeedsAnalysis() bool { return f.Worst != 0 || f.parts() != 0 }

func (f Filter) parts() (parts part) {
	if len(f.Search)+len(f.Words) > 0 {
		parts |= passagesPart
	}
	if f.Touched != "" {
		parts |= touchesPart
	}
	return parts
}

// candidates returns the runs that their start events do not rule out.
func (f Filter) candidates(runs []*journal.Run) []*journal.Run {
	isHere := func(*journal.Run) bool { return true }
	if f.Here {
		isHere = here()
	}
	return slices.DeleteFunc(slices.Clone(runs), func(run *journal.Run) bool {
		return !f.matchesStart(summary.StartInfo(run)) || !isHere(run)
	})
}

func (f Filter) matchesStart(info summary.RunInfo) bool {
	return HasLabels(info.Labels, f.Labels) && info.Start <= f.Period.Last() && (f.Folder == "" || info.Workspace == f.Folder)
}

func (f Filter) matchesEnd(info summary.RunInfo) bool {
	if info.State == journal.Live {
		info.End = max(info.End, event.At(time.Now()))
	}
	return f.Period.Overlaps(info.Start, info.End) && (f.State == "" || info.State == f.State)
}

// MatchInfo applies f to a run of which only the description is at hand, such as a fleet's. It
// ignores Here and Touched, and the first prompt stands for the conversation.
func (f Filter) MatchInfo(info summary.RunInfo) (Run, bool) {
	matches, found := f.search(info, []passage{{Place{In: "prompt"}, normalise(info.Prompt)}})
	return Run{RunInfo: info, Matches: matches}, found && f.matchesStart(info) && f.matchesEnd(info) && (f.Worst == 0 || info.Worst == f.Worst)
}

// search reports whether a run has all of Search and Words, and returns the matches to show.
func (f Filter) search(info summary.RunInfo, passages []passage) (shown []Match, found bool) {
	var later []Match
	for i, text := range slices.Concat(f.Search, f.Words) {
		t := newTerm(text)
		matches := t.matches(passages)
		switch {
		case len(matches) > 0:
			shown, later = append(shown, matches[0]), append(later, matches[1:]...)
		case i < len(f.Search) || !describes(t, info):
			return nil, false
		}
	}
	return append(shown, later[:min(len(later), max(maxMatches-len(shown), 0))]...), true
}

// describes reports whether t is in what a list shows of a run.
func describes(t term, info summary.RunInfo) bool {
	texts := []string{info.Name, info.Command, info.Workspace, info.Machine}
	for key, value := range info.Labels {
		texts = append(texts, key, value)
	}
	return strings.HasPrefix(info.ID, t.folded) || slices.ContainsFunc(texts, func(text string) bool { return t.isIn(normalise(text)) })
}

// here returns a test for the runs that started in the working directory or below it, or above
// it in the same git repository.
func here() func(*journal.Run) bool {
	dir, _ := os.Getwd() // StartedHere knows a directory that has been deleted
	dir, _ = filepath.EvalSymlinks(dir)
	top := dir
	for parent := dir; parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(parent, ".git")); err == nil {
			top = parent
			break
		}
	}
	return func(run *journal.Run) bool {
		workspace := event.Unescape(run.Start.Workspace)
		return glob.Within(workspace, dir) || glob.Within(workspace, top) && glob.Within(dir, workspace) || run.StartedHere()
	}
}

// ParseQuery reads the parameters label, since, until, touched and folder, which are those
// filters, and search, which is the text of a search box.
//
// In that text, since:7d is the same as the parameter, and so on. K=V is a label. A severity is
// the worst finding's, and a state is the run's. Anything else is one of Words, and so is all that
// starts with a double quote.
func ParseQuery(query url.Values, now time.Time) (Filter, error) {
	f := Filter{Labels: slices.Clone(query["label"]), Touched: query.Get("touched"), Folder: query.Get("folder")}
	since, until := query.Get("since"), query.Get("until")
	values := map[string]*string{"since": &since, "until": &until, "touched": &f.Touched, "folder": &f.Folder}
	for _, t := range tokenise(query.Get("search")) {
		name, value, hasName := strings.Cut(t.text, ":")
		var severity event.Severity
		switch state := journal.State(strings.ToLower(t.text)); {
		case normalise(t.text) == "":
		case t.quoted:
			f.Words = append(f.Words, t.text)
		case hasName && values[name] != nil:
			if *values[name] != "" {
				return f, fmt.Errorf("%s: can be given only once", name)
			}
			*values[name] = value
		case hasName && name == "label":
			f.Labels = append(f.Labels, value)
		case strings.Index(t.text, "=") > 0:
			f.Labels = append(f.Labels, t.text)
		case f.Worst == 0 && severity.UnmarshalText([]byte(state)) == nil:
			f.Worst = severity
		case f.State == "" && (state == journal.Live || state == journal.Sealed || state == journal.Abandoned):
			f.State = state
		default:
			f.Words = append(f.Words, t.text)
		}
	}
	var err error
	if f.Period, err = period.New(since, until, now); err != nil {
		return f, err
	}
	return f, f.Check()
}

type token struct {
	text   string
	quoted bool // it starts with a quote
}

// tokenise splits at white space outside double quotes. Inside them, a backslash escapes a quote
// or a backslash. A quote need not be closed, since the user may still be typing.
func tokenise(query string) (tokens []token) {
	for query = strings.TrimSpace(query); query != ""; query = strings.TrimSpace(query) {
		var text strings.Builder
		quoted, inQuotes := query[0] == '"', false
		for query != "" {
			r, size := utf8.DecodeRuneInString(query)
			switch {
			case r == '"':
				inQuotes = !inQuotes
			case inQuotes && (strings.HasPrefix(query, `\"`) || strings.HasPrefix(query, `\\`)):
				text.WriteByte(query[1])
				size++
			case inQuotes || !unicode.IsSpace(r):
				text.WriteRune(r)
			}
			if query = query[size:]; !inQuotes && unicode.IsSpace(r) {
				break
			}
		}
		tokens = append(tokens, token{text.String(), quoted})
	}
	return tokens
}
