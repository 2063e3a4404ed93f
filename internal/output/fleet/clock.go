package fleet

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A clock measures how far the server's clock is ahead of this machine's, and caches the
// result. It is safe for concurrent use.
type clock struct {
	db  *DB
	now func() time.Time

	mu       sync.Mutex
	offset   time.Duration
	measured time.Time
}

func (c *clock) read(ctx context.Context) (time.Duration, error) {
	const maxAge = time.Minute
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.measured) > maxAge {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		offset, err := measure(c.now, func() (server time.Time, err error) {
			var seconds int64
			err = c.db.Select(ctx, "SELECT toUnixTimestamp(now())", nil, &seconds) // needs no grant
			return time.Unix(seconds, 0), err
		}, time.Sleep)
		if err != nil {
			return 0, err
		}
		c.offset, c.measured = offset, time.Now()
	}
	return c.offset, nil
}

// measure returns the server's clock offset. The server reports whole seconds, so
// measure queries it until the second changes, which then happened between the last two
// queries. If zero is within the measurement's error it returns zero, so that clocks
// that agree are not adjusted.
func measure(now func() time.Time, query func() (time.Time, error), sleep func(time.Duration)) (time.Duration, error) {
	const step, tries = 25 * time.Millisecond, 200
	var before, previousSent time.Time
	for range tries {
		sent := now()
		server, err := query()
		if err != nil {
			return 0, err
		}
		if !previousSent.IsZero() && !server.Equal(before) {
			least, most := server.Sub(now()), min(before.Sub(previousSent), server.Sub(sent))+time.Second
			if least <= 0 && most >= 0 {
				return 0, nil
			}
			return least + (most-least)/2, nil
		}
		before, previousSent = server, sent
		sleep(step)
	}
	return 0, errors.New("the server's clock stands still")
}
