package web

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/index"
)

// A snapshot is the data in an exported page, from which page/src/snapshot.ts answers
// the requests that would go to the server.
type snapshot struct {
	Run       string         `json:"run"`
	Responses map[string]any `json:"responses"` // by route, relative to runs/ID/
	Rows      []row          `json:"rows"`
	Omitted   int            `json:"omitted"` // reads that Rows leaves out
}

// maxExported is the most events in an exported page, which a browser loads at once.
const maxExported = 200_000

// Export writes the page of one run as a file that needs no server.
func Export(w io.Writer, run *journal.Run) error {
	ix, err := index.Open(run)
	if err != nil {
		return err
	}
	defer ix.Close()
	s, err := takeSnapshot(ix, maxExported)
	if err != nil {
		return err
	}
	var compressed bytes.Buffer
	z := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(z).Encode(s), z.Close()); err != nil {
		return err
	}
	return writePage(w, "'none'", base64.StdEncoding.EncodeToString(compressed.Bytes()))
}

// takeSnapshot returns the snapshot of a run. If the run has more than limit events, it
// leaves out the reads that no finding and no call's effects name. It fails if more than
// limit remain.
func takeSnapshot(ix *index.Index, limit int) (s *snapshot, err error) {
	sum := ix.Summary()
	s = &snapshot{Run: sum.ID, Responses: map[string]any{}}
	for name, get := range runRoutes {
		if s.Responses[name], err = get(ix); err != nil {
			return nil, err
		}
	}
	named := map[int64]bool{}
	for _, f := range sum.Findings {
		if s.Responses["findings/"+f.ID], err = explainFinding(ix, f.ID); err != nil {
			return nil, err
		}
		for _, seq := range f.Events {
			named[seq] = true
		}
	}
	for _, c := range sum.Calls {
		for _, item := range c.Effects.Read.Items {
			named[item.Seq] = true
		}
	}
	for e, err := range ix.Events(index.Filter{SkipChangeEvents: true}) {
		switch {
		case err != nil:
			return nil, err
		case sum.Events > int64(limit) && (e.Op == event.Read || e.Op == event.List) && !named[e.Seq]:
			s.Omitted++
		case len(s.Rows) == limit:
			return nil, fmt.Errorf("the run has more than %d events besides its reads, too many for one page: use `tattle ui`, or --format jsonl", limit)
		default:
			s.Rows = append(s.Rows, rowOf(e))
		}
	}
	return s, nil
}
