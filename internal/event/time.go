package event

import (
	"fmt"
	"strconv"
	"time"
)

// MonoTime is a reading of the kernel's monotonic clock, in nanoseconds. Sources
// stamp their events with it, and the pipeline converts it to a Time.
type MonoTime int64

// Add returns t+d.
func (t MonoTime) Add(d time.Duration) MonoTime { return t + MonoTime(d) }

// Sub returns t-u.
func (t MonoTime) Sub(u MonoTime) time.Duration { return time.Duration(t - u) }

// Time is a wall-clock time, in nanoseconds since the Unix epoch. A run reads the
// wall clock once, at its start, so its times never go back.
type Time int64

// At converts a wall-clock time.
func At(t time.Time) Time { return Time(t.UnixNano()) }

// Wall returns t in UTC.
func (t Time) Wall() time.Time { return time.Unix(0, int64(t)).UTC() }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

func (t Time) String() string {
	text, _ := t.AppendText(nil)
	return string(text)
}

// AppendText appends t in RFC 3339, with nine decimals so that times sort as
// text. It never fails.
func (t Time) AppendText(b []byte) ([]byte, error) {
	// Package time is quick only with its own layouts, which drop trailing zeros.
	wall := t.Wall()
	b = wall.AppendFormat(b, time.RFC3339)
	point := len(b) - len("Z")
	b = strconv.AppendInt(b[:point], 1e9+int64(wall.Nanosecond()), 10)
	b[point] = '.' // in place of the 1 that kept the leading zeros
	return append(b, 'Z'), nil
}

// MarshalText is AppendText for encoding/json.
func (t Time) MarshalText() ([]byte, error) { return t.AppendText(nil) }

// UnmarshalText reads any RFC 3339 time.
func (t *Time) UnmarshalText(text []byte) error {
	var wall time.Time
	if err := wall.UnmarshalText(text); err != nil {
		return fmt.Errorf("time %q is not in RFC 3339", text)
	}
	*t = At(wall)
	return nil
}
