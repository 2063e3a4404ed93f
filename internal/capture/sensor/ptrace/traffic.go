//go:build linux

package ptrace

import "tattle/internal/event"

// reportOpenConnections returns the traffic events that are due or, if the recording is
// ending, a close event for each open connection. It stops no thread: the bytes were
// counted as the calls returned.
func (pt *processTable) reportOpenConnections(now event.MonoTime, ending bool) (events []*event.Raw) {
	seen := map[*watchedFile]bool{}
	for tid, t := range pt.threads {
		if tid != t.process.pid {
			continue
		}
		for _, f := range t.process.fds.watched {
			if f.target == "" || seen[f] {
				continue
			}
			if seen[f] = true; ending || f.handshake.succeeded() {
				f.releaseHandshake()
			}
			var e *event.Raw
			switch {
			case ending:
				e = f.newEvent(event.Close, f.target)
				e.Sent, e.Received, e.Detail = f.sent, f.received, event.DetailStillOpen
			case f.meter.Due(now, f.sent+f.received):
				e = f.newEvent(event.Traffic, f.target)
				e.SentSoFar, e.ReceivedSoFar = f.sent, f.received
			default:
				continue
			}
			e.Time, e.PID = now, f.pid
			events = append(events, e)
		}
	}
	return events
}
