package httppost

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A scriptedServer gives its replies in order, one to each request, and records when
// each request came.
type scriptedServer struct {
	replies []reply
	start   time.Time
	asked   []time.Duration
}

// A reply with status 0 never arrives.
type reply struct {
	status int
	header http.Header
}

func (s *scriptedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	next := s.replies[len(s.asked)]
	s.asked = append(s.asked, time.Since(s.start))
	if next.status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: next.status, Header: next.header, Body: r.Body}, nil
}

func TestRetrySchedule(t *testing.T) {
	const s = time.Second
	after := func(value string) reply { return reply{429, http.Header{"Retry-After": {value}}} }
	ok := reply{status: 200}
	for name, c := range map[string]struct {
		replies []reply
		asked   []time.Duration
		status  int // 0 for a time-out
	}{
		"success":                 {[]reply{ok}, []time.Duration{0}, 200},
		"a refusal":               {[]reply{{status: 401}}, []time.Duration{0}, 401},
		"a redirect":              {[]reply{{302, http.Header{"Location": {"/login"}}}}, []time.Duration{0}, 302},
		"the delay doubles":       {[]reply{{status: 500}, {status: 408}, {status: 503}}, []time.Duration{0, s, 3 * s}, 503},
		"Retry-After in seconds":  {[]reply{after("7"), ok}, []time.Duration{0, 7 * s}, 200},
		"Retry-After as a date":   {[]reply{after("Sat, 01 Jan 2000 00:00:20 GMT"), ok}, []time.Duration{0, 20 * s}, 200},
		"a short Retry-After":     {[]reply{{status: 500}, after("1"), ok}, []time.Duration{0, s, 2 * s}, 200},
		"a malformed Retry-After": {[]reply{after("-5"), ok}, []time.Duration{0, s}, 200},
		"a huge Retry-After":      {[]reply{after("99999999999999999999"), ok}, []time.Duration{0, maxDelay}, 200},
		"past the deadline":       {[]reply{after("60"), after("60")}, []time.Duration{0, 60 * s}, 429},
		"no response":             {[]reply{{}, {}, {}}, []time.Duration{0, 11 * s, 23 * s}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // its clock starts at 2000-01-01
				ctx, cancel := context.WithTimeout(t.Context(), 90*s)
				defer cancel()
				server := &scriptedServer{replies: c.replies, start: time.Now()}
				response, err := Sender{Body: RequireBody, Tries: 3, Delay: s, Timeout: 10 * s, Transport: server}.Send(ctx, "http://server.invalid/", http.Header{}, []byte("news"))
				if !slices.Equal(server.asked, c.asked) {
					t.Errorf("got requests at %v, want %v", server.asked, c.asked)
				}
				switch {
				case c.status == 0:
					if !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("got %v, want a time-out", err)
					}
				case err != nil || response.Status != c.status || string(response.Body) != "news" || (response.Err() == nil) != (c.status == 200):
					t.Errorf("got %+v and %v, want the status %d", response, err, c.status)
				}
			})
		})
	}
}

func TestCancellingDuringAWaitIsNotAServerFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		server := &scriptedServer{replies: []reply{{status: 503}}, start: time.Now()}
		response, err := Sender{Tries: 3, Delay: time.Minute, Transport: server}.Send(ctx, "http://server.invalid/", http.Header{}, nil)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("Send = %+v, %v, want context.Canceled", response, err)
		}
	})
}

func TestErrorsAndTheLogLeaveOutTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	defer slog.SetDefault(slog.Default())
	for name, address := range map[string]string{"a dropped connection": server.URL + "/hidden", "a malformed URL": server.URL + "/hidden\n"} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
			if _, err := (Sender{Tries: 2}).Send(t.Context(), address, http.Header{}, nil); err == nil || strings.Contains(err.Error(), "hidden") {
				t.Errorf("Send(%q): got the error %v, want one without the URL", address, err)
			}
			if !strings.Contains(log.String(), "retrying") || strings.Contains(log.String(), "hidden") {
				t.Errorf("Send(%q): got the log %q, want a retry without the URL", address, &log)
			}
		})
	}
}

func TestATruncatedBodyIsRetriedOnlyIfRequired(t *testing.T) {
	for _, c := range []struct {
		name     string
		mode     BodyMode
		requests int32
		fails    bool
	}{
		{"IgnoreBody", IgnoreBody, 1, false},
		{"ReadBody", ReadBody, 1, false},
		{"RequireBody", RequireBody, 3, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				w.Header().Set("Content-Length", "100")
				_, _ = io.WriteString(w, "half")
			}))
			_, err := Sender{Tries: 3, Body: c.mode}.Send(t.Context(), server.URL, http.Header{}, nil)
			if server.Close(); requests.Load() != c.requests || (err != nil) != c.fails {
				t.Errorf("got %d requests and the error %v, want %d (an error: %v)", requests.Load(), err, c.requests, c.fails)
			}
		})
	}
}
