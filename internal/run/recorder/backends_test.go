//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/run/backend"
	"tattle/internal/run/protocol"
)

// A fakeBackend fails as it is told to, and logs what is done to it.
type fakeBackend struct {
	name                     string
	supports, start, cleanup error
	log                      *[]string
}

func (f fakeBackend) Name() string                   { return f.name }
func (f fakeBackend) Supports(backend.Options) error { return f.supports }
func (f fakeBackend) Probe() error                   { return nil }

func (f fakeBackend) Start(_ backend.Options, s *backend.Session) error {
	*f.log = append(*f.log, "start "+f.name)
	s.Cleanup = func() error {
		*f.log = append(*f.log, "close "+f.name)
		return f.cleanup
	}
	return f.start
}

func TestStartBackend(t *testing.T) {
	unavailable := &backend.UnavailableError{Err: errors.New("unavailable")}
	broken, unsupported := errors.New("broken"), errors.New("unsupported")
	for _, c := range []struct {
		name, sensor  string
		first, second fakeBackend
		wantLog, want string
	}{
		{name: "auto takes the first", sensor: protocol.Auto, wantLog: "start a", want: "a, fallback: false"},
		{name: "chosen by name", sensor: "b", wantLog: "start b", want: "b, fallback: false"},
		{name: "unknown name", sensor: "c", want: `there is no sensor "c"`},
		{
			name: "auto falls back", sensor: protocol.Auto, first: fakeBackend{start: unavailable},
			wantLog: "start a, close a, start b", want: "b, fallback: true",
		},
		{
			name: "no fallback from a named backend", sensor: "a", first: fakeBackend{start: unavailable},
			wantLog: "start a, close a", want: "unavailable",
		},
		{
			name: "no fallback once the sensor has started", sensor: protocol.Auto, first: fakeBackend{start: broken},
			wantLog: "start a, close a", want: "broken",
		},
		{
			name: "no fallback if the cleanup fails", sensor: protocol.Auto, first: fakeBackend{start: unavailable, cleanup: broken},
			wantLog: "start a, close a", want: "unavailable\nbroken",
		},
		{
			name: "no fallback to a backend without support", sensor: protocol.Auto,
			first: fakeBackend{start: unavailable}, second: fakeBackend{supports: unsupported},
			wantLog: "start a, close a", want: "unavailable",
		},
		{name: "named backend without support", sensor: "b", second: fakeBackend{supports: unsupported}, want: "unsupported"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var log []string
			c.first.name, c.first.log, c.second.name, c.second.log = "a", &log, "b", &log
			name, session, err := startBackend([]candidate{{Backend: c.first}, {Backend: c.second}}, c.sensor, backend.Options{})
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprintf("%s, fallback: %t", name, session.Fallback != "")
			}
			if diff := cmp.Diff([]string{c.wantLog, c.want}, []string{strings.Join(log, ", "), got}); diff != "" {
				t.Errorf("calls and result mismatch (-want +got):\n%s", diff)
			}
		})
	}
}
