package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tattle/internal/journal"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/run/checkpoint"
)

const (
	batchSize = 16 << 20
	// batchDays keeps an INSERT well below the 100 partitions that servers allow it.
	batchDays      = 30
	requestTimeout = 2 * time.Minute
)

// A sender collects the rows of all runs into batches, because ClickHouse needs few,
// large INSERTs. It sends one batch at a time and in order, so a checkpoint never moves
// past rows that are unconfirmed. It is safe for concurrent use.
type sender struct {
	db     *DB
	stores Stores
	stats  *Stats
	// retry runs a request, and may repeat it until it succeeds.
	retry func(context.Context, func() error) error
	// onError gets an error that affects one run and does not stop the others.
	onError func(error)

	mu      sync.Mutex
	batches []runBatch
	size    int
	days    map[uint16]bool

	sending sync.Mutex
	err     error // ends all sending
}

// add queues b, and sends the batch if it is full. It blocks while a full batch cannot
// be sent, so the journal is the only buffer during an outage.
func (s *sender) add(ctx context.Context, b runBatch) error {
	s.mu.Lock()
	if s.days == nil {
		s.days = map[uint16]bool{}
	}
	s.batches, s.size, s.days[b.day] = append(s.batches, b), s.size+b.size(), true
	s.mu.Unlock()
	return s.flush(ctx, false)
}

func (s *sender) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size >= batchSize || len(s.days) >= batchDays
}

// flush sends the batch if it is full, or if force is set.
func (s *sender) flush(ctx context.Context, force bool) error {
	if !force && !s.full() {
		return nil
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.err == nil && (force || s.full()) { // another goroutine may have sent it meanwhile
		s.mu.Lock()
		batches := s.batches
		s.batches, s.size, s.days = nil, 0, nil
		s.mu.Unlock()
		s.err = s.send(ctx, batches)
	}
	return s.err
}

func (s *sender) send(ctx context.Context, batches []runBatch) error {
	for i, t := range tables {
		var rows []clickhouse.Rows
		for _, b := range batches {
			if len(b.rows[i]) > 0 {
				rows = append(rows, b.rows[i])
			}
		}
		if rows == nil {
			continue
		}
		if err := s.retry(ctx, func() error {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return s.db.Insert(ctx, t.name, t.columnNames(), rows...)
		}); err != nil {
			return err
		}
	}
	latest := map[*journal.Run]checkpoint.Checkpoint{}
	for _, b := range batches {
		latest[b.run] = b.progress
		s.stats.Events.Add(b.events)
		s.stats.Confirmed.Store(time.Now().Unix())
	}
	for run, progress := range latest {
		if err := s.stores.Save(run, progress); err != nil {
			s.onError(fmt.Errorf("run %s: %w", run.ID, err))
		}
		if progress.Ended {
			s.stats.Runs.Add(1)
			s.stats.Waiting.Add(-1)
		}
	}
	return nil
}
