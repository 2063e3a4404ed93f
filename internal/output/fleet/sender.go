package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tattle/internal/journal"
	"tattle/internal/output/fleet/clickhouse"
)

const (
	batchSize = 16 << 20
	// batchDays keeps an INSERT well below the 100 partitions that servers allow it.
	batchDays      = 30
	requestTimeout = 2 * time.Minute
)

// An outbox gathers the parcels of all runs, as ClickHouse wants few, large INSERTs.
// Batches go one at a time and in order, so a shipment never passes a hole.
type outbox struct {
	db    *DB
	tally *Tally
	// persist runs a request, as often as it sees fit.
	persist func(context.Context, func() error) error
	// fault takes what is wrong with one run, which holds up no other.
	fault func(error)

	mu      sync.Mutex
	parcels []parcel
	size    int
	days    map[uint16]bool

	sending sync.Mutex
	err     error // ends all sending
}

// add waits while a full batch cannot be sent: the journal is the only spool.
func (o *outbox) add(ctx context.Context, p parcel) error {
	o.mu.Lock()
	if o.days == nil {
		o.days = map[uint16]bool{}
	}
	o.parcels, o.size, o.days[p.day] = append(o.parcels, p), o.size+p.size(), true
	o.mu.Unlock()
	return o.flush(ctx, false)
}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size >= batchSize || len(o.days) >= batchDays
}

// flush sends the batch if it is full, or anyway.
func (o *outbox) flush(ctx context.Context, anyway bool) error {
	if !anyway && !o.full() {
		return nil
	}
	o.sending.Lock()
	defer o.sending.Unlock()
	if o.err == nil && (anyway || o.full()) { // another may have sent it meanwhile
		o.mu.Lock()
		parcels := o.parcels
		o.parcels, o.size, o.days = nil, 0, nil
		o.mu.Unlock()
		o.err = o.send(ctx, parcels)
	}
	return o.err
}

func (o *outbox) send(ctx context.Context, parcels []parcel) error {
	for i, t := range tables {
		var rows []clickhouse.Rows
		for _, p := range parcels {
			if len(p.rows[i]) > 0 {
				rows = append(rows, p.rows[i])
			}
		}
		if rows == nil {
			continue
		}
		if err := o.persist(ctx, func() error {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return o.db.Insert(ctx, t.name, t.columnNames(), rows...)
		}); err != nil {
			return err
		}
	}
	latest := map[*journal.Run]journal.Shipment{}
	for _, p := range parcels {
		latest[p.run] = p.shipment
		o.tally.Events.Add(p.events)
		o.tally.Confirmed.Store(time.Now().Unix())
	}
	for run, shipment := range latest {
		if err := run.SetShipment(shipment); err != nil {
			o.fault(fmt.Errorf("run %s: %w", run.ID, err))
		}
		if shipment.Ended {
			o.tally.Runs.Add(1)
			o.tally.Waiting.Add(-1)
		}
	}
	return nil
}
