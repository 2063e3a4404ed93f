package clickhouse

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyClickHousesOwnAnswerIsAReceipt(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, "<html>Sign in", "does not answer as ClickHouse"},
		{302, "", "302 Found"},
		{502, "down", "502 Bad Gateway"},
		{404, "Code: 60, e.displayText() = DB::Exception: No table., e.what() = DB::Exception\n", "No table. (`tattle fleet init`"},
		{403, "Code: 516. DB::Exception: me: Authentication failed. (version 26.7.2.1)\n", "me: Authentication failed. (check"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		client, err := Open(Options{URL: server.URL})
		if err == nil {
			err = client.Insert(t.Context(), "t", []string{"s"}, Rows{}.Text("x"))
		}
		if server.Close(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d %q: %v", c.status, c.body, err)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for _, url := range []string{"db:8123", "tcp://db:9000", "http://me:hunter2@db", "http://db/?password=hunter2", "http://db/a/b", "http://db/a`b"} {
		if _, err := Open(Options{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

// A literal and a field share their escapes.
func FuzzScan(f *testing.F) {
	f.Add("a\\n'\x00\\\\t")
	f.Add("1\t2.5\t{}")
	f.Fuzz(func(t *testing.T, text string) {
		_ = scan(text, []any{new(int64), new(float64), new(map[string]any)})
		literal := Quote(text)
		var got string
		if err := scan(strings.ReplaceAll(literal[1:len(literal)-1], "\t", `\t`), []any{&got}); err != nil || got != text {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	})
}
