package secretfile

import (
	"errors"
	"sync/atomic"
	"time"
)

const (
	// A call may take longWait until slow calls have taken maxStall in all. From then on it
	// may take shortWait.
	longWait  = 2 * time.Second
	shortWait = 20 * time.Millisecond
	maxStall  = 6 * time.Second
	// maxHung is the number of abandoned calls, each of which holds a thread, past which no
	// more are made.
	maxHung = 16
)

var errTimeout = errors.New("the file system does not answer")

// A timeout bounds the time spent waiting for file systems, since a FUSE or network mount
// can block a system call for ever. It is not safe for concurrent use.
type timeout struct {
	stalled time.Duration
	hung    map[string]*atomic.Bool // by key: whether the abandoned call has returned since
}

// within runs f on another goroutine, and abandons it if it takes too long. Until an
// abandoned f returns, calls with the same key fail at once.
func within[T any](t *timeout, key string, f func() (T, error)) (zero T, err error) {
	for key, returned := range t.hung {
		if returned.Load() {
			delete(t.hung, key)
		}
	}
	if t.hung[key] != nil || len(t.hung) >= maxHung {
		return zero, errTimeout
	}
	type result struct {
		value T
		err   error
	}
	done, returned := make(chan result, 1), new(atomic.Bool)
	go func() {
		value, err := f()
		returned.Store(true)
		done <- result{value, err}
	}()
	wait, began := longWait, time.Now()
	if t.stalled >= maxStall {
		wait = shortWait
	}
	defer func() {
		if took := time.Since(began); took > longWait/10 {
			t.stalled += took
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(wait):
		if t.hung == nil {
			t.hung = map[string]*atomic.Bool{}
		}
		t.hung[key] = returned
		return zero, errTimeout
	}
}
