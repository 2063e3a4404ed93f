// Package web serves the web page that shows runs, and exports it as one HTML file. The
// page's source is in ./page, and docs/web.md lists the routes.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"tattle/internal/analysis/compare"
	"tattle/internal/query/index"
	"tattle/internal/query/runlist"
)

// A badRequest is an error that gets the status 400.
type badRequest struct{ error }

// NewHandler returns the handler of the page and its routes.
func NewHandler(source Source, access Access) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = writePage(w, "'self'", "") // fails only if the client has gone
	})
	route := func(path string, get func(*http.Request) (any, error)) {
		mux.HandleFunc("GET /api/v1/"+path, func(w http.ResponseWriter, r *http.Request) {
			value, err := get(r)
			respond(w, value, err)
		})
	}
	runRoute := func(path string, get func(*index.Index, *http.Request) (any, error)) {
		route("runs/{run}/"+path, func(r *http.Request) (value any, err error) {
			err = source.WithIndex(r.PathValue("run"), func(ix *index.Index) (err error) {
				value, err = get(ix, r)
				return err
			})
			return value, err
		})
	}
	route("runs", func(r *http.Request) (any, error) {
		filter, err := runlist.ParseQuery(r.URL.Query(), time.Now())
		if err != nil {
			return nil, badRequest{err}
		}
		return source.Runs(r.Context(), filter)
	})
	route("compare", func(r *http.Request) (any, error) { return compareRuns(source, r.URL.Query().Get("runs")) })
	f, isFleet := source.(*Fleet)
	route("server", func(*http.Request) (any, error) { return map[string]bool{"fleet": isFleet}, nil })
	if isFleet {
		f.addRoutes(route)
	}
	for name, get := range runRoutes {
		runRoute(name, func(ix *index.Index, _ *http.Request) (any, error) { return get(ix) })
	}
	runRoute("findings/{id}", func(ix *index.Index, r *http.Request) (any, error) { return explainFinding(ix, r.PathValue("id")) })
	route("runs/{run}/diff", func(r *http.Request) (any, error) { return diffs(source, r.PathValue("run"), r.URL.Query()) })
	runRoute("texts", func(ix *index.Index, r *http.Request) (any, error) { return wholeTexts(ix, r.URL.Query()) })
	pager := new(eventPager)
	runRoute("events", func(ix *index.Index, r *http.Request) (any, error) { return pager.page(ix, r.URL.Query()) })
	return access.authorize(mux)
}

func respond(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		value, status = map[string]string{"error": err.Error()}, http.StatusInternalServerError
		if _, bad := errors.AsType[badRequest](err); bad {
			status = http.StatusBadRequest
		} else if errors.Is(err, fs.ErrNotExist) {
			status = http.StatusNotFound
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}

// A Source provides the runs that the server shows: those on this machine, or a fleet's.
// It must be safe for concurrent use.
type Source interface {
	// Runs lists the runs that match a filter, the newest first. It must be quick if the filter
	// needs no analysis, so it may then leave a run's Analysis empty until a later call.
	Runs(context.Context, runlist.Filter) ([]runlist.Run, error)
	// WithIndex calls use with the index of a run, which is valid only during that call.
	// For an unknown id, the error wraps fs.ErrNotExist.
	WithIndex(id string, use func(*index.Index) error) error
	// Graphs returns the resource graphs of runs, in the order of ids.
	Graphs(ids []string) ([]compare.Run, error)
}
