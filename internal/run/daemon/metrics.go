//go:build linux

package daemon

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"tattle/internal/run/recorder"
	"tattle/internal/run/shipping"
)

// metrics holds totals over all users' runs. It names no user, path or host, because any
// user can read it.
type metrics struct {
	active, runs, refused, failed            atomic.Int64
	events, bytes, lost, unread, writeErrors atomic.Int64

	shipper *shipping.Supervisor // nil without a fleet
}

// follow adds one recorder's stats until it exits. A recorder that only answers a probe
// starts no run, and writes none.
func (m *metrics) follow(stats io.Reader) {
	var before, now recorder.Stats
	dec := json.NewDecoder(stats)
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

// ServeHTTP writes the metrics in Prometheus's text format. It uses only the encoder,
// because initialising client_golang would add 2 ms to the start of every tattle process.
func (m *metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	type metric struct {
		name  string
		kind  dto.MetricType
		help  string
		value int64
	}
	const counter, gauge = dto.MetricType_COUNTER, dto.MetricType_GAUGE
	all := []metric{
		{"runs_active", gauge, "Runs being recorded.", m.active.Load()},
		{"runs_total", counter, "Runs begun.", m.runs.Load()},
		{"runs_refused_total", counter, "Callers turned away.", m.refused.Load()},
		{"recorder_failures_total", counter, "Recorders that died or failed.", m.failed.Load()},
		{"events_total", counter, "Events recorded.", m.events.Load()},
		{"events_lost_total", counter, "Events that sensors and taps reported as lost.", m.lost.Load()},
		{"connections_unread_total", counter, "TLS connections that were not read.", m.unread.Load()},
		{"journal_bytes_total", counter, "Bytes of journal, before compression.", m.bytes.Load()},
		{"journal_write_errors_total", counter, "Writes that the disk refused.", m.writeErrors.Load()},
	}
	if m.shipper != nil {
		c := m.shipper.Counters()
		all = append(all,
			metric{"shipped_events_total", counter, "Events that the fleet's database confirmed.", c.Events},
			metric{"shipped_runs_total", counter, "Runs that it confirmed to their end.", c.Runs},
			metric{"ship_runs_waiting", gauge, "Runs being shipped, live ones among them.", c.Waiting},
			metric{"ship_failures_total", counter, "Requests to the database that failed, runs that could not be read, and restarts of the shipper.", c.Failures},
			metric{"ship_last_success_timestamp_seconds", gauge, "When it last confirmed a batch.", c.Confirmed})
	}
	for _, metric := range all {
		sample := &dto.Metric{Counter: &dto.Counter{Value: new(float64(metric.value))}}
		if metric.kind == gauge {
			sample = &dto.Metric{Gauge: &dto.Gauge{Value: new(float64(metric.value))}}
		}
		family := &dto.MetricFamily{Name: new("tattle_" + metric.name), Help: &metric.help, Type: &metric.kind, Metric: []*dto.Metric{sample}}
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return // the client has gone
		}
	}
}
