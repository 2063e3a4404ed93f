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

// A snapshot stands in for the server in an exported page.
type snapshot struct {
	Run     string         `json:"run"`
	Answers map[string]any `json:"answers"` // by route, below the run's
	Rows    []row          `json:"rows"`
	Omitted int            `json:"omitted"` // reads that Rows leaves out
}

// maxExported is the most events that a browser is given at once.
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
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(z).Encode(s), z.Close()); err != nil {
		return err
	}
	return writePage(w, "'none'", base64.StdEncoding.EncodeToString(packed.Bytes()))
}

// takeSnapshot leaves out, from a run of more than limit events, the reads that
// neither a finding nor the story names.
func takeSnapshot(ix *index.Index, limit int) (s *snapshot, err error) {
	d := ix.Digest()
	s = &snapshot{Run: d.ID, Answers: map[string]any{}}
	for name, get := range resources {
		if s.Answers[name], err = get(ix); err != nil {
			return nil, err
		}
	}
	named := map[int64]bool{}
	for _, f := range d.Findings {
		if s.Answers["findings/"+f.ID], err = finding(ix, f.ID); err != nil {
			return nil, err
		}
		for _, seq := range f.Events {
			named[seq] = true
		}
	}
	for _, c := range d.Calls {
		for _, item := range c.Effects.Read.Items {
			named[item.Seq] = true
		}
	}
	for e, err := range ix.Events(index.Filter{}) {
		switch {
		case err != nil:
			return nil, err
		case d.Events > int64(limit) && (e.Op == event.Read || e.Op == event.List) && !named[e.Seq]:
			s.Omitted++
		case len(s.Rows) == limit:
			return nil, fmt.Errorf("the run has more than %d events besides its reads, too many for one page: use `tattle ui`, or --format jsonl", limit)
		default:
			s.Rows = append(s.Rows, rowOf(e))
		}
	}
	return s, nil
}
