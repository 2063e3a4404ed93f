package clickhouse

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyClickHousesOwnAnswerConfirmsAnInsert(t *testing.T) {
	for _, c := range []struct {
		name       string
		status     int
		body, want string
	}{
		{"login page", 200, "<html>Sign in", "does not answer as ClickHouse"},
		{"redirect", 302, "", "302 Found"},
		{"proxy error", 502, "down", "502 Bad Gateway"},
		{"old server's exception", 404, "Code: 60, e.displayText() = DB::Exception: No table., e.what() = DB::Exception\n", "No table. (`tattle fleet init`"},
		{"new server's exception", 403, "Code: 516. DB::Exception: me: Authentication failed. (version 26.7.2.1)\n", "me: Authentication failed. (check"},
	} {
		t.Run(c.name, func(t *testing.T) {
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
				t.Errorf("Insert: got error %v, want one with %q", err, c.want)
			}
		})
	}
}

func TestBadURLs(t *testing.T) {
	for name, url := range map[string]string{
		"no scheme":       "db:8123",
		"native protocol": "tcp://db:9000",
		"password":        "http://me:hunter2@db",
		"parameter":       "http://db/?password=hunter2",
		"long path":       "http://db/a/b",
		"backquote":       "http://db/a`b",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Open(Options{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("Open(%q): got error %v, want one without the password", url, err)
			}
		})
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
			t.Errorf("scan of a quoted text: got %q, %v, want %q", got, err, text)
		}
	})
}
