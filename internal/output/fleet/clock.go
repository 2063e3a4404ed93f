package fleet

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A clock knows how far the server's is ahead of this machine's.
type clock struct {
	db  *DB
	now func() time.Time

	mu       sync.Mutex
	offset   time.Duration
	measured time.Time
}

func (c *clock) read(ctx context.Context) (time.Duration, error) {
	const fresh = time.Minute
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.measured) > fresh {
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

// measure watches the server's clock, which tells whole seconds, until it ticks.
// The tick lies between the last two questions. An offset that may be zero is zero,
// so that clocks which agree are left alone.
func measure(now func() time.Time, ask func() (time.Time, error), sleep func(time.Duration)) (time.Duration, error) {
	const step, tries = 25 * time.Millisecond, 200
	var before, asked time.Time
	for range tries {
		sent := now()
		server, err := ask()
		if err != nil {
			return 0, err
		}
		if !asked.IsZero() && !server.Equal(before) {
			least, most := server.Sub(now()), min(before.Sub(asked), server.Sub(sent))+time.Second
			if least <= 0 && most >= 0 {
				return 0, nil
			}
			return least + (most-least)/2, nil
		}
		before, asked = server, sent
		sleep(step)
	}
	return 0, errors.New("the server's clock stands still")
}
