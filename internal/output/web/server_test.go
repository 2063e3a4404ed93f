package web

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tattle/internal/journal"
	"tattle/test/sample"
)

func handler(t *testing.T, store string) http.Handler {
	source := NewLocal(journal.Stores(store).List)
	t.Cleanup(source.Close)
	return NewHandler(source, Access{Token: "secret", Host: "box.test"})
}

func get(h http.Handler, url string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestAccess(t *testing.T) {
	h := handler(t, t.TempDir())
	for _, c := range []struct {
		name, url string
		header    []string
		want      int
	}{
		{"a token in the query", "http://127.0.0.1:8/?token=secret", nil, 200},
		{"a bearer token", "http://[::1]:8/api/v1/runs", []string{"Authorization", "Bearer secret"}, 200},
		{"localhost in capitals", "http://LOCALHOST/?token=secret", nil, 200},
		{"the allowed name and its origin", "http://box.test:8/?token=secret", []string{"Origin", "http://box.test:8"}, 200},
		{"no token", "http://127.0.0.1:8/", nil, 401},
		{"a prefix of the token", "http://127.0.0.1:8/api/v1/runs?token=secre", nil, 401},
		{"a token in a cookie", "http://127.0.0.1:8/api/v1/runs", []string{"Cookie", "token=secret"}, 401},
		{"another name", "http://localhost.other.test:8/?token=secret", nil, 403},
		{"an origin on another port", "http://127.0.0.1:8/?token=secret", []string{"Origin", "http://127.0.0.1:9"}, 403},
		{"an opaque origin", "http://127.0.0.1:8/?token=secret", []string{"Origin", "null"}, 403},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := get(h, c.url, c.header...)
			if w.Code != c.want {
				t.Errorf("GET %s %v: got status %d, want %d", c.url, c.header, w.Code, c.want)
			}
			if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("got the policy %q, want default-src 'none' and nothing unsafe", policy)
			}
		})
	}
}

func TestRoutes(t *testing.T) {
	store := t.TempDir()
	h := handler(t, store)
	run := "runs/" + sample.Report(t, store).ID
	for _, c := range []struct {
		route  string
		status int
		want   string
	}{
		{"runs?", 200, `"name":"report"`},
		{run + "/story?", 200, `"request":"cat sales.csv"`},
		{run + "/progress?", 200, `{"state":"sealed","events":37,`},
		{"runs?label=sample%3Drep", 200, `[]`},
		{"runs?search=SALES&since=2026-01-01", 200, `"matches":[{"in":"prompt","turn":1,"before":"Write the ","text":"sales"`},
		{"runs?since=soon", 400, `is not a time`},
		{run + "/files?", 200, `{"path":"/home/me/shop/report.md.tmp.1","writes":1,"deletes":1,"counts":[{"access":"write","events":1},{"access":"delete","events":1}]},{"path":"/home/me/shop/sales.csv","reads":1,`},
		{run + "/hosts?", 200, `"addresses":["192.0.2.1:443"],"connections":1,"failed":0,"sent":48000,"received":3100`},
		{run + "/processes?", 200, `{"proc":3,"parent":2,"pid":1003,"name":"cat","args":"sales.csv"`},
		{run + "/marks?", 200, `{"type":"finding","label":"F1","seq":25`},
		{run + "/findings/F1?", 200, `"label":"curl"`},
		{run + "/events?op=exec&offset=1&limit=1", 200, `{"total":5,"offset":1,"rows":[{"event":{"seq":8,`},
		{run + "/events?op=exec&from=9&limit=0", 200, `{"total":5,"offset":2,"rows":[]}`},
		{run + "/events?offset=9223372036854775807", 200, `"rows":[]`},
		{run + "/events?limit=1001", 400, "limit"},
		{run + "/events?kind=flie", 400, "unknown kind"},
		{run + "/findings/F99?", 404, "F99"},
		{"runs/..%2Fruns/story?", 404, "does not exist"},
	} {
		t.Run(strings.TrimPrefix(c.route, run+"/"), func(t *testing.T) {
			w := get(h, "http://localhost/api/v1/"+c.route+"&token=secret")
			if w.Code != c.status || !json.Valid(w.Body.Bytes()) || !strings.Contains(w.Body.String(), c.want) {
				t.Errorf("GET %s: got %d and %s, want %d and JSON with %s", c.route, w.Code, w.Body, c.status, c.want)
			}
		})
	}
}
