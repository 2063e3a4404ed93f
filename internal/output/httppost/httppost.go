// Package httppost delivers one HTTP POST to a server that the user named, and tries
// again while that server is busy or out of reach.
package httppost

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	maxPause = time.Minute
	maxBody  = 1 << 20 // of an answer
)

// A Sender says how hard to try. It is safe for concurrent use.
type Sender struct {
	Tries int
	// Pause comes before the second try, and doubles. A server's Retry-After can
	// make it longer.
	Pause time.Duration
	// Timeout bounds each try, unless it is zero.
	Timeout time.Duration
	// Busy says which statuses are worth another try. Nil means 408, 429 and all from 500.
	Busy      func(status int) bool
	Transport http.RoundTripper
	Body      Interest
}

// An Interest says what the body of an answer is to the sender.
type Interest int

// Only a Needed body that breaks off is a reason to try again: otherwise the status
// has said that the server has the message, and it would get it twice.
const (
	Ignored Interest = iota
	Welcome
	Needed
)

// An Answer is a server's, of any status.
type Answer struct {
	Status int
	Body   []byte // its first MiB

	wait time.Duration // for which it asks
}

// Err returns nil for a status of success, and otherwise names the status.
func (a *Answer) Err() error {
	text := strconv.Itoa(a.Status) + " " + http.StatusText(a.Status)
	switch a.Status / 100 {
	case 2:
		return nil
	case 3:
		text += " (tattle follows no redirect: give the final address)"
	}
	return errors.New(text)
}

// Send returns the outcome of its last try. An error means that no answer came,
// and never quotes the address, which may be a secret.
func (s Sender) Send(ctx context.Context, address string, header http.Header, body []byte) (*Answer, error) {
	for try, pause := 1, s.Pause; ; try, pause = try+1, 2*pause {
		answer, err := s.try(ctx, address, header, body)
		wait := min(pause, maxPause)
		if err == nil {
			wait = min(max(pause, answer.wait), maxPause)
		}
		deadline, bounded := ctx.Deadline()
		if err == nil && !s.busy(answer.Status) || try >= s.Tries || bounded && time.Until(deadline) < wait {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
}

func (s Sender) busy(status int) bool {
	if s.Busy != nil {
		return s.Busy(status)
	}
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func (s Sender) try(ctx context.Context, address string, header http.Header, body []byte) (*Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, withoutAddress(err)
	}
	request.Header = header
	// A redirect would take the body and the keys where the user did not send them,
	// or turn the POST into a GET whose answer passes for a receipt.
	client := http.Client{
		Transport: s.Transport, Timeout: s.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, withoutAddress(err)
	}
	defer response.Body.Close()
	answer := &Answer{Status: response.StatusCode, wait: retryAfter(response.Header.Get("Retry-After"))}
	if s.Body == Ignored {
		return answer, nil
	}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, maxBody)); err != nil && s.Body == Needed {
		return nil, err
	}
	return answer, nil
}

func withoutAddress(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}

// retryAfter reads a date or a number of seconds. Anything else is no wait.
func retryAfter(value string) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(value, 10, 16) // the largest, if it is out of range
	return time.Duration(seconds) * time.Second
}
