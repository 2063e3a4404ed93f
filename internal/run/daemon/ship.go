//go:build linux

package daemon

import (
	"context"
	"sync"
	"time"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/fleet"
)

// ship sends every user's protected runs to the fleet, until stop.
func (d *daemon) ship(ctx context.Context, c config.Fleet) (stop func(), err error) {
	db, err := fleet.Open("", c)
	if err != nil {
		return nil, err
	}
	shipper := &fleet.Shipper{
		DB:       db,
		Interval: time.Duration(c.Interval),
		Warn:     func(err error) { d.Log.Warn("ship", "error", err) },
		Stores: func() (sets []journal.Set) {
			for _, store := range journal.SystemStores(journal.SystemDir) {
				sets = append(sets, journal.Set{store})
			}
			return sets
		},
	}
	d.metrics.shipped = &shipper.Tally
	d.Log.Info("shipping", "to", db.String())
	ctx, cancel := context.WithCancel(ctx)
	var task sync.WaitGroup
	task.Go(func() { shipper.Follow(ctx) })
	return func() {
		cancel()
		task.Wait()
	}, nil
}
