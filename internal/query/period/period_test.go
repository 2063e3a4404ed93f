package period

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParse(t *testing.T) {
	zone, err := time.LoadLocation("America/Havana") // its clocks skip the midnight that starts 8 March 2026
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 9, 15, 30, 0, 0, zone) // a Monday
	for text, want := range map[string]string{
		"24h": "03-08 15:30", "-10m": "03-09 15:20", "1d": "03-08 15:30", "1W": "03-02 14:30", "2 weeks ago": "02-23 14:30", "now": "03-09 15:30",
		"today": "03-09 00:00 to 03-10 00:00", "Yesterday": "03-08 01:00 to 03-09 00:00", "monday": "03-09 00:00 to 03-10 00:00",
		"this week": "03-09 00:00 to 03-16 00:00", "month": "03-01 00:00 to 04-01 00:00",
		"sat": "03-07 00:00 to 03-08 01:00", "2026-03-08": "03-08 01:00 to 03-09 00:00", "2026-02": "02-01 00:00 to 03-01 00:00",
		"2026-01-31 14:00": "01-31 14:00", "2026-01-31T14:00:00Z": "01-31 09:00",
		"": "", "7": "", "0": "", "soon": "", "2026-02-30": "", "--1d": "", "1e30d": "",
	} {
		t.Run(text, func(t *testing.T) {
			from, to, err := Parse(text, now)
			got := from.Wall().In(zone).Format("01-02 15:04")
			if err != nil {
				got = ""
			} else if to != from+1 {
				got += to.Wall().In(zone).Format(" to 01-02 15:04")
			}
			if got != want {
				t.Errorf("got %q and the error %v, want %q", got, err, want)
			}
		})
	}
	if p, err := New("today", "yesterday", now); err == nil {
		t.Errorf("got %v for a period that ends before it starts, want an error", p)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"7d", "0001-01-01", "9999-12", "290000h", "tue"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if from, to, err := Parse(text, time.Now()); err == nil && (from < 0 || to <= from) {
			t.Errorf("got %d to %d for %q, want a span after 1970", from, to, text)
		}
	})
}
