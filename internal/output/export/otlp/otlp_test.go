package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"tattle/test/sample"
)

func TestContentIsOptIn(t *testing.T) {
	t.Setenv("TRACEPARENT", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	run := sample.Hostile(t, t.TempDir(), "PRIVATE")
	for _, content := range []bool{false, true} {
		var out bytes.Buffer
		if err := Export(t.Context(), run, File(&out), Options{Content: content}); err != nil {
			t.Fatal(err)
		}
		// The first line has the spans. A finding's target is always sent.
		if text, _, _ := strings.Cut(out.String(), "\n"); strings.Contains(text, "PRIVATE") != content || !strings.Contains(text, `"b7ad6b7169203331"`) {
			t.Errorf("content %v: %s", content, text)
		}
	}
}

func TestFollowSendsSpansBeforeTheRunEnds(t *testing.T) {
	live := sample.Begin(t, t.TempDir(), "live", time.Now().Add(-time.Minute))
	live.Call("", "Bash", map[string]string{"command": "true"}, func() string { return "" })
	live.Flush()
	var batches []string
	err := Export(t.Context(), live.Run, func(_ context.Context, _ string, batch proto.Message) error {
		spans := batch.(*traces.TracesData).ResourceSpans[0].ScopeSpans[0].Spans
		if batches = append(batches, spans[len(spans)-1].Name); len(batches) == 1 {
			live.End("Done.")
		}
		return nil
	}, Options{Follow: true})
	if err != nil || !strings.HasPrefix(batches[0], "chat ") || batches[len(batches)-1] != "tattle run live" {
		t.Errorf("%q, %v", batches, err)
	}
}

func TestEndpointFollowsTheVariablesAndRetries(t *testing.T) {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, r.URL.Path+" "+r.Header.Get("X-Team"))
		z, _ := gzip.NewReader(r.Body)
		body, _ := io.ReadAll(z)
		switch {
		case len(requests) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/base/v1/logs":
			w.WriteHeader(http.StatusNotFound)
		case !bytes.Contains(body, []byte("my-agents")):
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL+"/base/")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", server.URL+"/spans")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team = a%20b,other=1")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_SERVICE_NAME", "my-agents")
	var warning string
	to, err := Endpoint("", func(text string) { warning = text })
	if err == nil {
		err = Export(t.Context(), sample.Report(t, t.TempDir()), to, Options{})
	}
	if got := strings.Join(requests, ", "); err != nil || got != "/spans a b, /spans a b, /base/v1/logs a b" || !strings.Contains(warning, "findings") {
		t.Errorf("%s; %q; %v", got, warning, err)
	}
}

func TestWhatACollectorDoesNotTakeIsAnError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved/v1/traces":
			http.Redirect(w, r, "/login", http.StatusFound)
		case "/spans/v1/traces":
			_, _ = io.WriteString(w, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}`)
		case "/records/v1/logs":
			_, _ = io.WriteString(w, `{"partialSuccess":{"rejectedLogRecords":1,"errorMessage":"too long"}}`)
		}
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	run := sample.Report(t, t.TempDir())
	for path, want := range map[string]string{"/moved": "302 Found", "/spans": "2 items were rejected: too old", "/records": "rejected: too long"} {
		to, err := Endpoint(server.URL+path, func(text string) { t.Error(text) })
		if err == nil {
			err = Export(t.Context(), run, to, Options{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
