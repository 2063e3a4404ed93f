package format

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

var extend = flag.Bool("extend", false, "add the names that are new to testdata/1/names.txt")

// names is a set of lines such as "view .usage.input number".
type names map[string]bool

// opaque lists the objects whose keys are not checked here. A user or an agent chooses
// them, except an event's, which TestEveryEventAndFieldSurvives checks.
var opaque = []string{".arguments", ".labels", ".config", ".event"}

func (n names) add(path string, value any) {
	kind := "null"
	switch value := value.(type) {
	case string:
		kind = "string"
	case float64:
		kind = "number"
	case bool:
		kind = "boolean"
	case []any:
		kind = "list"
		for _, item := range value {
			n.add(path+"[]", item)
		}
	case object:
		kind = "object"
		if !slices.ContainsFunc(opaque, func(name string) bool { return strings.HasSuffix(path, name) }) {
			for key, member := range value {
				if strings.HasSuffix(path, ".outside") {
					key = "CAUSE" // the causes that occur may change as attribution improves
				}
				n.add(path+"."+key, member)
			}
		}
	}
	if kind != "null" && !strings.HasSuffix(path, " ") {
		n[path+" "+kind] = true
	}
}

// Programs depend on every name in names.txt. Lines may be added, and never
// changed or removed.
func TestNamesKeepTheirTypes(t *testing.T) {
	s, got := newStore(t), names{}
	for _, command := range []string{
		"runs", "view report", "query --all", "verify report", "check report", "explain report /home/me/.aws/credentials",
		"compare report unfinished", "contention report", "prune --max-size 1 --dry-run",
	} {
		args := strings.Fields(command)
		for _, value := range s.json(args...) {
			got.add(args[0]+" ", value)
		}
	}
	for _, view := range []string{"events", "processes", "calls", "turns", "findings"} {
		for _, row := range s.json("sql", "report", "SELECT * FROM "+view) {
			for column, value := range row {
				got[fmt.Sprintf("sql %s.%s column", view, column)] = true
				got.add(fmt.Sprintf("sql %s.%s", view, column), value)
			}
		}
	}
	get := s.ui()
	for _, route := range []string{"files", "graph", "progress", "processes", "hosts", "marks", "events"} {
		status, body := get("runs/" + reportID + "/" + route)
		if status != http.StatusOK {
			t.Fatalf("GET %s: got status %d, want 200: %s", route, status, body)
		}
		got.add("ui/"+route+" ", decode[any](s, body)[0])
	}

	const file = "testdata/1/names.txt"
	promised, err := os.ReadFile(file)
	s.must(err)
	for line := range strings.Lines(string(promised)) {
		if line = strings.TrimSpace(line); !got[line] {
			t.Errorf("want %q, but that name is gone or has another type", line)
		}
	}
	if *extend && !t.Failed() {
		s.must(os.WriteFile(file, []byte(strings.Join(slices.Sorted(maps.Keys(got)), "\n")+"\n"), 0o644))
	}
}
