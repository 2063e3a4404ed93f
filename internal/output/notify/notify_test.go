package notify

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/config"
	"tattle/internal/event"
)

func TestHostileTextArrivesAsText(t *testing.T) {
	var got []message
	tries := 0
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tries++; tries == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		got = append(got, m)
	}))
	defer hook.Close()
	dir := t.TempDir()
	n := New(config.Notify{Webhook: config.URL(hook.URL), Command: `cd ` + dir + `; printf %s "$TATTLE_TEXT" >text`})
	const target = "$(touch owned) <!channel> \x1b[2J"
	n.Send("r1", &event.Finding{ID: "F1", Severity: event.Low})
	n.Send("r1", &event.Finding{ID: "F2", Severity: event.High, Title: "Read a key", Target: target, Excerpt: "a private page"})
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	const want = `tattle r1 F2, high: Read a key. $(touch owned) &lt;!channel&gt; \x1b[2J`
	text, _ := os.ReadFile(filepath.Join(dir, "text"))
	files, _ := os.ReadDir(dir)
	if len(got) != 1 || got[0].Text != want || got[0].Finding.Target != target || got[0].Finding.Excerpt != "" {
		t.Errorf("the webhook got %+v, want one message with the text %q and the target %q, and no excerpt", got, want, target)
	}
	if string(text) != want || len(files) != 1 {
		t.Errorf("the command got %q and left %d files, want %q and 1", text, len(files), want)
	}
}

func TestFailuresAreReportedWithoutTheAddress(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer hook.Close()
	n := New(config.Notify{Webhook: config.URL(hook.URL + "/hidden"), Command: "exit 3"})
	n.Send("r1", &event.Finding{Severity: event.High})
	err := n.Close()
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "302 Found") || strings.Contains(err.Error(), "hidden") {
		t.Errorf("Close: got %v, want an error with the exit status and the HTTP status, and without the URL", err)
	}
}
