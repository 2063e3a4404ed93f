//go:build linux

package daemon

import (
	"context"
	"sync"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/run/shipping"
)

// startShipper keeps a shipper for the fleet c running until stop is called.
func (d *daemon) startShipper(ctx context.Context, c config.Fleet) (stop func(), err error) {
	service, err := d.NewShipper(c)
	if err != nil {
		return nil, err
	}
	supervisor := &shipping.Supervisor{Service: service, Root: journal.SystemDir, Log: d.Log}
	d.metrics.shipper = supervisor
	ctx, cancel := context.WithCancel(ctx)
	var task sync.WaitGroup
	task.Go(func() { supervisor.Run(ctx) })
	return func() {
		cancel()
		task.Wait()
	}, nil
}
