package sensor

import (
	"time"

	"tattle/internal/event"
)

const (
	// TrafficInterval is how often a sensor asks the TrafficMeter of each open connection.
	TrafficInterval = 500 * time.Millisecond
	// maxTrafficGap is the longest that new bytes go without a traffic event.
	maxTrafficGap = 30 * time.Second
)

// A TrafficMeter decides when an open connection gets a traffic event. A short or idle
// connection gets none. For a busy one, the time between two is a quarter of its age, up
// to maxTrafficGap, so that a long download takes few. The zero value is ready to use.
type TrafficMeter struct {
	first, last event.MonoTime // when it was first asked, and when it last said yes
	reported    int64
}

// Due reports whether a connection that has moved so many bytes in all needs a traffic
// event now. If so, the caller must emit one.
func (m *TrafficMeter) Due(now event.MonoTime, bytes int64) bool {
	if m.first == 0 {
		m.first, m.last = now, now
	}
	gap := min(max(m.last.Sub(m.first)/4, TrafficInterval/2), maxTrafficGap)
	if bytes == m.reported || now.Sub(m.last) < gap {
		return false
	}
	m.last, m.reported = now, bytes
	return true
}
