package httppost

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A script is a server that gives one reply to each request, and notes when each came.
type script struct {
	replies []reply
	start   time.Time
	asked   []time.Duration
}

// A reply with no status never comes.
type reply struct {
	status int
	header http.Header
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	next := s.replies[len(s.asked)]
	s.asked = append(s.asked, time.Since(s.start))
	if next.status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: next.status, Header: next.header, Body: r.Body}, nil
}

func TestWhenItTriesAgain(t *testing.T) {
	const s = time.Second
	after := func(value string) reply { return reply{429, http.Header{"Retry-After": {value}}} }
	ok := reply{status: 200}
	for name, c := range map[string]struct {
		replies []reply
		asked   []time.Duration
		status  int // 0 for a time-out
	}{
		"success":           {[]reply{ok}, []time.Duration{0}, 200},
		"a refusal":         {[]reply{{status: 401}}, []time.Duration{0}, 401},
		"a redirect":        {[]reply{{302, http.Header{"Location": {"/login"}}}}, []time.Duration{0}, 302},
		"the pause doubles": {[]reply{{status: 500}, {status: 408}, {status: 503}}, []time.Duration{0, s, 3 * s}, 503},
		"seconds":           {[]reply{after("7"), ok}, []time.Duration{0, 7 * s}, 200},
		"a date":            {[]reply{after("Sat, 01 Jan 2000 00:00:20 GMT"), ok}, []time.Duration{0, 20 * s}, 200},
		"nonsense":          {[]reply{after("-5"), ok}, []time.Duration{0, s}, 200},
		"for ever":          {[]reply{after("99999999999999999999"), ok}, []time.Duration{0, maxPause}, 200},
		"past the deadline": {[]reply{after("60"), after("60")}, []time.Duration{0, 60 * s}, 429},
		"silence":           {[]reply{{}, {}, {}}, []time.Duration{0, 11 * s, 23 * s}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // whose clock starts in 2000
				ctx, cancel := context.WithTimeout(t.Context(), 90*s)
				defer cancel()
				server := &script{replies: c.replies, start: time.Now()}
				answer, err := Sender{Body: Needed, Tries: 3, Pause: s, Timeout: 10 * s, Transport: server}.Send(ctx, "http://server.invalid/", http.Header{}, []byte("news"))
				if !slices.Equal(server.asked, c.asked) {
					t.Errorf("asked at %v, want %v", server.asked, c.asked)
				}
				switch {
				case c.status == 0:
					if !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("got %v, want a time-out", err)
					}
				case err != nil || answer.Status != c.status || string(answer.Body) != "news" || (answer.Err() == nil) != (c.status == 200):
					t.Errorf("got %+v and %v, want the status %d", answer, err, c.status)
				}
			})
		})
	}
}

func TestErrorsLeaveOutTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	for _, address := range []string{server.URL + "/hidden", server.URL + "/hidden\n"} {
		if _, err := (Sender{}).Send(t.Context(), address, http.Header{}, nil); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestABrokenBodyIsSentForAgainOnlyIfNeeded(t *testing.T) {
	for interest, want := range map[Interest]int32{Ignored: 1, Welcome: 1, Needed: 3} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "half")
		}))
		_, err := Sender{Tries: 3, Body: interest}.Send(t.Context(), server.URL, http.Header{}, nil)
		if server.Close(); asked.Load() != want || (err != nil) != (interest == Needed) {
			t.Errorf("interest %d: asked %d times, and got %v", interest, asked.Load(), err)
		}
	}
}
