// Package period reads the times that a person types after --since and --until.
package period

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
)

// A Period is the time from Since up to, but not including, Until. A zero Until is no limit,
// so the zero Period is all time.
type Period struct{ Since, Until event.Time }

// New returns the Period between two typed times, either of which may be empty. A day or
// a month given as until is included whole.
func New(since, until string, now time.Time) (p Period, err error) {
	if since != "" {
		if p.Since, _, err = Parse(since, now); err != nil {
			return p, err
		}
	}
	if until != "" {
		if _, p.Until, err = Parse(until, now); err != nil {
			return p, err
		}
		if p.Until <= p.Since {
			return p, fmt.Errorf("the period is empty: since %q is later than until %q", since, until)
		}
	}
	return p, nil
}

// Last returns the last moment of p.
func (p Period) Last() event.Time {
	if p.Until == 0 {
		return math.MaxInt64
	}
	return p.Until - 1
}

// Overlaps reports whether any moment from start to end, both included, is in p.
func (p Period) Overlaps(start, end event.Time) bool {
	return (p.Since == 0 || end >= p.Since) && start <= p.Last()
}

// Parse returns the first moment that text names, and the first one after that. They are a
// day apart for a date, and a nanosecond apart for a time. Both are in now's time zone,
// unless text has its own.
func Parse(text string, now time.Time) (from, to event.Time, err error) {
	start, end, err := parse(strings.ToLower(strings.TrimSpace(text)), now)
	if err != nil {
		return 0, 0, fmt.Errorf(`%q is not a time: use 24h, 7d, 1w, today, yesterday, monday, 2026-01-31, "2026-01-31 14:00" or RFC 3339`, text)
	}
	return clamp(start), max(clamp(end), clamp(start)+1), nil
}

func parse(text string, now time.Time) (start, end time.Time, err error) {
	daysAgo := func(n int) time.Time { return Midnight(now, -n) }
	switch text {
	case "now":
		return now, now, nil
	case "today":
		return daysAgo(0), daysAgo(-1), nil
	case "yesterday":
		return daysAgo(1), daysAgo(0), nil
	case "week", "this week":
		sinceMonday := (int(now.Weekday()) + 6) % 7
		return daysAgo(sinceMonday), daysAgo(sinceMonday - 7), nil
	case "month", "this month":
		text = now.Format("2006-01")
	}
	for n := range 7 {
		if name := strings.ToLower(daysAgo(n).Weekday().String()); text == name || text == name[:3] {
			return daysAgo(n), daysAgo(n - 1), nil
		}
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		noon := time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, now.Location())
		return Midnight(noon, 0), Midnight(noon, 1), nil
	}
	if month, err := time.ParseInLocation("2006-01", text, now.Location()); err == nil {
		return month, month.AddDate(0, 1, 0), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(text), now.Location()); err == nil {
			return t, t, nil
		}
	}
	var ago config.Duration
	if text = strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-"); text == "0" || ago.UnmarshalText([]byte(text)) != nil {
		return start, end, errors.ErrUnsupported
	}
	start = now.Add(-time.Duration(ago))
	return start, start, nil
}

// Midnight returns the start of the day that is days after t's, in t's time zone.
func Midnight(t time.Time, days int) time.Time {
	year, month, day := t.Date()
	start := time.Date(year, month, day+days, 0, 0, 0, 0, t.Location())
	if start.Hour() > 12 { // the clocks skipped midnight, and Date chose the evening before
		_, start = start.ZoneBounds()
	}
	return start
}

// clamp converts t, which may be out of an event.Time's range.
func clamp(t time.Time) event.Time {
	return event.Time(min(max(t.Unix(), 0), 9e9)*1e9 + int64(t.Nanosecond()))
}
