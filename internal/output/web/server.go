// Package web serves the page on which runs are read, and writes it as one file.
// The page's source is in ./page, and docs/web.md lists the routes.
package web

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"tattle/internal/query/index"
)

// Access says who may use a server.
type Access struct {
	Token string
	// Host is a name by which the server may be reached, beside localhost and any
	// IP address. Other names are refused, as their owners could point them here.
	Host string
}

// A badRequest is the client's fault.
type badRequest struct{ error }

// NewHandler returns the page and its routes.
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
			err = source.With(r.PathValue("run"), func(ix *index.Index) (err error) {
				value, err = get(ix, r)
				return err
			})
			return value, err
		})
	}
	route("runs", func(*http.Request) (any, error) { return source.Runs() })
	route("compare", func(r *http.Request) (any, error) { return compareRuns(source, r.URL.Query().Get("runs")) })
	f, isFleet := source.(*Fleet)
	route("server", func(*http.Request) (any, error) { return map[string]bool{"fleet": isFleet}, nil })
	if isFleet {
		f.addRoutes(route)
	}
	for name, get := range resources {
		runRoute(name, func(ix *index.Index, _ *http.Request) (any, error) { return get(ix) })
	}
	runRoute("findings/{id}", func(ix *index.Index, r *http.Request) (any, error) { return finding(ix, r.PathValue("id")) })
	log := new(eventLog)
	runRoute("events", func(ix *index.Index, r *http.Request) (any, error) { return log.page(ix, r.URL.Query()) })
	return access.guard(mux)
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

// guard uses no cookie: a browser would send it to every port of this machine,
// and an agent can listen on one.
func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":      policy("'self'") + "; frame-ancestors 'none'",
			"Cache-Control":                "no-store",
			"Referrer-Policy":              "no-referrer",
			"X-Content-Type-Options":       "nosniff",
			"Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !bearer {
			token = r.URL.Query().Get("token")
		}
		origin := r.Header.Get("Origin")
		switch {
		case !a.allowsHost(r.Host):
			http.Error(w, "This server does not answer to that name. Use the URL that `tattle ui` printed.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "Requests from other sites are refused.", http.StatusForbidden)
		case a.Token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(a.Token)) != 1:
			http.Error(w, "The token is missing or wrong. Use the URL that `tattle ui` printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (a Access) allowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, a.Host)
}

// URL is the address to open for a server that listens on addr.
func (a Access) URL(addr *net.TCPAddr) string {
	reachable := *addr
	if addr.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + reachable.String() + "/?token=" + url.QueryEscape(a.Token)
}
