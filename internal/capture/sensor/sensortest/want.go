//go:build linux

package sensortest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
)

// An expectation is a pattern for one event. A field that is left empty matches
// anything, except for Error, Created, Truncated and Cut. Waited is a lower bound.
type expectation struct {
	Event event.Raw
	Or    []event.Raw // alternative patterns
	Never bool        // no event may match
}

func (w expectation) matches(e *event.Raw) bool {
	return fits(w.Event, e) || slices.ContainsFunc(w.Or, func(p event.Raw) bool { return fits(p, e) })
}

func fits(pattern event.Raw, e *event.Raw) bool {
	if e.Op != pattern.Op || e.Error != pattern.Error || e.Created != pattern.Created ||
		e.Truncated != pattern.Truncated || e.Cut != pattern.Cut || e.Waited < pattern.Waited {
		return false
	}
	pattern.Waited = 0
	for field, v := range reflect.ValueOf(pattern).Fields() {
		if !v.IsZero() && !reflect.DeepEqual(v.Interface(), reflect.ValueOf(*e).FieldByIndex(field.Index).Interface()) {
			return false
		}
	}
	return true
}

// escape makes e's strings valid UTF-8, since patterns reach the test as JSON.
func escape(e *event.Raw) {
	for _, v := range reflect.ValueOf(e).Elem().Fields() {
		switch field := v.Addr().Interface().(type) {
		case *string:
			*field = event.Escape(*field)
		case *[]string:
			*field = event.EscapeAll(*field)
		}
	}
}

// check matches each expectation with a separate event. It also fails on any
// unmatched file event in dir, and on any unmatched lost gap.
func check(t *testing.T, dir string, expectations []expectation, events []*event.Raw) {
	t.Helper()
	if len(expectations) == 0 {
		t.Error("the case reported no expectations")
	}
	left := slices.Clone(events)
	for _, w := range expectations {
		switch i := slices.IndexFunc(left, w.matches); {
		case i >= 0 && w.Never:
			t.Errorf("got an event that must not occur: %s", show(left[i]))
		case i >= 0:
			left = slices.Delete(left, i, i+1)
		case !w.Never:
			t.Errorf("got no event that matches, want %s", show(&w.Event))
		}
	}
	for _, e := range left {
		if e.Kind == event.File && strings.HasPrefix(e.Target, dir+"/") || e.Kind == event.Gap && e.Op == event.Lost {
			t.Errorf("got an unexpected event: %s", show(e))
		}
	}
	if t.Failed() {
		t.Logf("unmatched events:\n%s", list(slices.DeleteFunc(left, isRuntimeNoise)))
	}
}

func isRuntimeNoise(e *event.Raw) bool {
	return e.Op == event.Read && slices.ContainsFunc([]string{"/proc/", "/sys/", "/usr/lib/", "/etc/ld"},
		func(prefix string) bool { return strings.HasPrefix(e.Target, prefix) })
}

func show(e *event.Raw) string {
	shown := e.Event()
	shown.Conn = e.Socket
	text, _ := json.Marshal(shown) // an Event always marshals
	_, line, _ := strings.Cut(string(text), `Z",`)
	if len(line) > 600 {
		return fmt.Sprintf("{%s…%d bytes…%s", line[:300], len(line)-600, line[len(line)-300:])
	}
	return "{" + line
}

func list(events []*event.Raw) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, show(e))
	}
	return strings.Join(lines, "\n")
}
