package web

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"sync"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/diff"
	"tattle/internal/query/patch"
	"tattle/internal/sys/safetext"
)

// The bounds of one response of the route diff.
const (
	maxDiffFiles    = 50
	maxDiffLines    = 3000
	maxLinesPerFile = 1000
	maxLineLength   = 1000
)

// A diffPage is the response of the route diff. It is not among runRoutes, because the
// contents of files must stay out of an exported page.
type diffPage struct {
	Files []fileDiff `json:"files"`
	More  bool       `json:"more"` // further files are left out
}

type fileDiff struct {
	patch.File
	Lines   []diffLine `json:"lines"`
	Omitted int        `json:"omitted,omitempty"` // lines
}

type diffLine struct {
	Kind diff.LineKind `json:"kind"`
	Text string        `json:"text"`
}

// A noDiff is why a run has no diffs on this server. It gets the status 404.
type noDiff struct{ error }

func (noDiff) Is(target error) bool { return target == fs.ErrNotExist }

// A patchCache holds a run that was read for its diffs.
type patchCache struct {
	mu      sync.Mutex
	run     *patch.Run
	version string
}

func (c *patchCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run = nil
}

func diffs(source Source, id string, query url.Values) (page *diffPage, err error) {
	local, isLocal := source.(*Local)
	if !isLocal {
		return nil, noDiff{errors.New("a fleet holds no contents of files")}
	}
	selection := netchange.Selection{Call: query.Get("call"), Paths: query["path"]}
	if query.Has("turn") {
		if selection.Turn, err = strconv.Atoi(query.Get("turn")); err != nil || selection.Turn < 1 {
			return nil, badRequest{fmt.Errorf("turn %q is not the number of a turn", query.Get("turn"))}
		}
	}
	run, o, err := local.lookUp(id)
	if err != nil {
		return nil, err
	}
	if err := patch.CheckOwn(run); err != nil {
		return nil, noDiff{err}
	}
	o.expiry.Reset(keepOpen)
	cache := &o.patches
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if version := run.Version(); cache.run == nil || cache.version != version {
		read, err := patch.Read(run)
		if err != nil {
			return nil, err
		}
		cache.run, cache.version = read, version
	}
	if query.Has("call") && cache.run.Summary.Call(selection.Call) == nil {
		return nil, fmt.Errorf("call %q: %w", selection.Call, fs.ErrNotExist)
	}
	if err := cache.run.Check(selection); err != nil {
		return nil, noDiff{err}
	}
	return diffPageOf(cache.run, selection)
}

func diffPageOf(run *patch.Run, selection netchange.Selection) (*diffPage, error) {
	files, err := run.Files(selection)
	if err != nil {
		return nil, err
	}
	page, room := &diffPage{Files: []fileDiff{}}, maxDiffLines
	for f := range files {
		if page.More = len(page.Files) == maxDiffFiles || room == 0; page.More {
			break
		}
		shown := fileDiff{File: f, Lines: []diffLine{}}
		shown.File.Lines = nil
		for _, line := range f.Lines {
			switch {
			case line.Kind == diff.Header: // the page shows the name and the change itself
			case room == 0 || len(shown.Lines) == maxLinesPerFile:
				shown.Omitted++
			default:
				shown.Lines = append(shown.Lines, diffLine{line.Kind, safetext.Text(safetext.Excerpt(line.Text, maxLineLength))})
				room--
			}
		}
		page.Files = append(page.Files, shown)
	}
	return page, nil
}
