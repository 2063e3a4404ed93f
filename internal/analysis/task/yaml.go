package task

import (
	"slices"
	"strconv"
	"strings"

	"tattle/internal/config"
	"tattle/internal/sys/lazyregexp"
)

// YAML formats a resolved task as a config file that Load reads back. Control characters
// are escaped, so it is safe to print on a terminal.
func YAML(t config.Task) string {
	w := new(yamlWriter)
	w.WriteString("task:\n")
	w.value("  prompt", t.Prompt)
	writeList(w, "  ", "off_limits", t.OffLimits)
	w.related("  ", t.Related)
	if len(t.Skills) > 0 {
		w.WriteString("  skills:\n")
	}
	for _, s := range t.Skills {
		w.value("    - name", s.Name)
		w.value("      path", s.Path)
		writeList(w, "      ", "must", s.Must)
		writeList(w, "      ", "must_not", s.MustNot)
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

type yamlWriter struct{ strings.Builder }

func (w *yamlWriter) value(key, text string) {
	if text != "" {
		w.WriteString(key + ": " + scalar(text) + "\n")
	}
}

func (w *yamlWriter) related(indent string, r config.Related) {
	if len(r.Commands)+len(r.Files)+len(r.Hosts) > 0 {
		w.WriteString(indent + "related:\n")
		writeList(w, indent+"  ", "commands", r.Commands)
		writeList(w, indent+"  ", "files", r.Files)
		writeList(w, indent+"  ", "hosts", r.Hosts)
	}
}

func writeList[S ~string](w *yamlWriter, indent, key string, items []S) {
	if len(items) > 0 {
		w.WriteString(indent + key + ":\n")
	}
	for _, item := range items {
		w.WriteString(indent + "  - " + scalar(string(item)) + "\n")
	}
}

var needsNoQuotes = lazyregexp.New(`^[A-Za-z/]([\w ./+=-]*[\w./])?$`)

func scalar(text string) string {
	if needsNoQuotes().MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(strings.ToValidUTF8(text, "\uFFFD")) // YAML has all of Go's escapes
}
