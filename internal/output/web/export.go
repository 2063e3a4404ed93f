package web

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"

	"tattle/internal/journal"
	"tattle/internal/query/index"
)

// A snapshot is the data in an exported page, from which page/src/snapshot.ts answers
// the requests that would go to the server.
type snapshot struct {
	Run       string         `json:"run"`
	Responses map[string]any `json:"responses"` // by route, relative to runs/ID/
	Rows      []row          `json:"rows"`
	Omission  string         `json:"omission,omitempty"` // a sentence that says what Rows leaves out
}

// maxExported is the most events in an exported page, which a browser loads at once.
const maxExported = 200_000

// Export writes the page of one run as a file that needs no server. If the page leaves out
// events, omission says which.
func Export(w io.Writer, run *journal.Run) (omission string, err error) {
	ix, err := index.Open(run)
	if err != nil {
		return "", err
	}
	defer ix.Close()
	s, err := takeSnapshot(ix, maxExported)
	if err != nil {
		return "", err
	}
	var compressed bytes.Buffer
	z := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(z).Encode(s), z.Close()); err != nil {
		return "", err
	}
	return s.Omission, writePage(w, "'none'", base64.StdEncoding.EncodeToString(compressed.Bytes()))
}

// takeSnapshot returns the snapshot of a run, with its events thinned to limit. The other
// responses are those of the whole run.
func takeSnapshot(ix *index.Index, limit int) (s *snapshot, err error) {
	sum := ix.Summary()
	s = &snapshot{Run: sum.ID, Responses: map[string]any{}}
	for name, get := range runRoutes {
		if s.Responses[name], err = get(ix); err != nil {
			return nil, err
		}
	}
	if s.Responses["texts"], err = wholeTexts(ix, nil); err != nil {
		return nil, err
	}
	for _, f := range sum.Findings {
		if s.Responses["findings/"+f.ID], err = explainFinding(ix, f.ID); err != nil {
			return nil, err
		}
	}
	events := ix.Events(index.Filter{SkipChangeEvents: true})
	thinner, err := newThinner(sum, events, limit)
	if err != nil {
		return nil, err
	}
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		if thinner.keeps(e) {
			s.Rows = append(s.Rows, rowOf(e))
		}
	}
	s.Omission = thinner.describe()
	return s, nil
}
