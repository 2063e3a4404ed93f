//go:build linux

package daemon

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"tattle/internal/output/fleet"
	"tattle/internal/run/recorder"
)

// metrics sums up all users' runs, and so names no user, path or host.
type metrics struct {
	active, runs, refused, failed            atomic.Int64
	events, bytes, lost, unread, writeErrors atomic.Int64

	shipped *fleet.Tally // nil without a fleet
}

// follow adds one recorder's tallies until it has gone. A caller that only
// probes begins no run, and gives none.
func (m *metrics) follow(tallies io.Reader) {
	var before, now recorder.Tally
	dec := json.NewDecoder(tallies)
	if dec.Decode(&now) != nil {
		return
	}
	m.runs.Add(1)
	m.active.Add(1)
	defer m.active.Add(-1)
	for more := true; more; more = dec.Decode(&now) == nil {
		m.events.Add(now.Events - before.Events)
		m.bytes.Add(now.Bytes - before.Bytes)
		m.lost.Add(now.Lost - before.Lost)
		m.unread.Add(now.Unread - before.Unread)
		m.writeErrors.Add(now.WriteErrors - before.WriteErrors)
		before = now
	}
}

func (m *metrics) serve(addr string) (stop func(), err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }() // until stop
	return func() { server.Close() }, nil
}

func (m *metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	type metric struct {
		name, kind, help string
		value            *atomic.Int64
	}
	all := []metric{
		{"runs_active", "gauge", "Runs being recorded.", &m.active},
		{"runs_total", "counter", "Runs begun.", &m.runs},
		{"runs_refused_total", "counter", "Callers turned away.", &m.refused},
		{"recorder_failures_total", "counter", "Recorders that died or failed.", &m.failed},
		{"events_total", "counter", "Events recorded.", &m.events},
		{"events_lost_total", "counter", "Events that sensors and taps reported as lost.", &m.lost},
		{"connections_unread_total", "counter", "TLS connections that were not read.", &m.unread},
		{"journal_bytes_total", "counter", "Bytes of journal, before compression.", &m.bytes},
		{"journal_write_errors_total", "counter", "Writes that the disk refused.", &m.writeErrors},
	}
	if t := m.shipped; t != nil {
		all = append(all,
			metric{"shipped_events_total", "counter", "Events that the fleet's database confirmed.", &t.Events},
			metric{"shipped_runs_total", "counter", "Runs that it confirmed to their end.", &t.Runs},
			metric{"ship_runs_waiting", "gauge", "Runs being shipped, live ones among them.", &t.Waiting},
			metric{"ship_failures_total", "counter", "Requests to the database that failed, and runs that could not be read.", &t.Failures},
			metric{"ship_last_success_timestamp_seconds", "gauge", "When it last confirmed a batch.", &t.Confirmed})
	}
	for _, metric := range all {
		fmt.Fprintf(w, "# HELP tattle_%s %s\n# TYPE tattle_%[1]s %[3]s\ntattle_%[1]s %[4]d\n", metric.name, metric.help, metric.kind, metric.value.Load())
	}
}
