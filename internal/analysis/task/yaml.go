package task

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/config"
)

// YAML writes a resolved task as a config file that Load reads back. All that a
// terminal might obey is escaped.
func YAML(t config.Task) string {
	w := new(writer)
	w.WriteString("task:\n")
	w.value("  prompt", t.Prompt)
	list(w, "  ", "off_limits", t.OffLimits)
	w.related("  ", t.Related)
	if len(t.Skills) > 0 {
		w.WriteString("  skills:\n")
	}
	for _, s := range t.Skills {
		w.value("    - name", s.Name)
		w.value("      path", s.Path)
		list(w, "      ", "must", s.Must)
		list(w, "      ", "must_not", s.MustNot)
		if len(s.Before) > 0 {
			w.WriteString("      before:\n")
		}
		for _, order := range s.Before {
			w.value("        - first", string(order.First))
			w.value("          then", string(order.Then))
		}
		w.related("      ", s.Related)
	}
	return w.String()
}

type writer struct{ strings.Builder }

func (w *writer) value(key, text string) {
	if text != "" {
		w.WriteString(key + ": " + scalar(text) + "\n")
	}
}

func (w *writer) related(indent string, r config.Related) {
	if len(r.Commands)+len(r.Files)+len(r.Hosts) > 0 {
		w.WriteString(indent + "related:\n")
		list(w, indent+"  ", "commands", r.Commands)
		list(w, indent+"  ", "files", r.Files)
		list(w, indent+"  ", "hosts", r.Hosts)
	}
}

func list[S ~string](w *writer, indent, key string, items []S) {
	if len(items) > 0 {
		w.WriteString(indent + key + ":\n")
	}
	for _, item := range items {
		w.WriteString(indent + "  - " + scalar(string(item)) + "\n")
	}
}

var plain = regexp.MustCompile(`^[A-Za-z/]([\w ./+=-]*[\w./])?$`)

func scalar(text string) string {
	if plain.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(strings.ToValidUTF8(text, "\uFFFD")) // YAML has all of Go's escapes
}
