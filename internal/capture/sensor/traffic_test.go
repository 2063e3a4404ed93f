package sensor

import (
	"testing"
	"time"

	"tattle/internal/event"
)

func TestTrafficMeter(t *testing.T) {
	var meter TrafficMeter
	var bytes, reported, events int64
	for at := TrafficInterval; at < time.Hour+maxTrafficGap*3; at += TrafficInterval {
		if at < time.Hour {
			bytes++
		}
		if !meter.Due(event.MonoTime(at), bytes) {
			continue
		}
		if at == TrafficInterval || bytes == reported || events == 0 && at > time.Second {
			t.Errorf("got event %d after %v, with %d new bytes; want the first within a second but not at once, and none without news", events, at, bytes-reported)
		}
		reported, events = bytes, events+1
	}
	if reported != bytes || events > 150 {
		t.Errorf("got %d events for a busy hour, the last with %d bytes; want at most 150, and %d", events, reported, bytes)
	}
}
