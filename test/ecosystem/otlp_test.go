//go:build full

package ecosystem

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/test/harness"
)

type span struct {
	TraceID, SpanID, ParentSpanID, Name string
	Attributes                          []struct {
		Key   string
		Value struct{ StringValue, IntValue string }
	}
}

func (s span) get(key string) string {
	for _, a := range s.Attributes {
		if a.Key == key {
			return a.Value.StringValue + a.Value.IntValue
		}
	}
	return ""
}

func TestTheCollectorReceivesTheDemo(t *testing.T) {
	const trace, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	collector := filepath.Join(t.TempDir(), "collector")
	runOnHost(t, "go", "build", "-C", "collector", "-ldflags=-w", "-o", collector, ".")
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		t.Run(protocol, func(t *testing.T) {
			b := harness.New(t, nil)
			b.Env = append(b.Env, "TRACEPARENT=00-"+trace+"-"+parent+"-01", "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
			received := b.Path("received.jsonl")
			cmd := b.Command(collector, "--config", `yaml:{
			receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:4318"}}}}, exporters: {file: {path: `+received+`}},
			service: {pipelines: {traces: {receivers: [otlp], exporters: [file]}, logs: {receivers: [otlp], exporters: [file]}}}}`)
			b.Start(cmd)
			mustSucceed(t, b.Tattle("demo"))
			mustSucceed(t, b.Run("curl", "-s", "--retry", "30", "--retry-delay", "1", "--retry-connrefused", "127.0.0.1:4318"))
			mustSucceed(t, b.Tattle("export", "--format", "otlp", "--endpoint", "http://127.0.0.1:4318"))
			check(t, cmd.Process.Signal(os.Interrupt))
			check(t, cmd.Wait())

			spans, findings := readBatches(t, received)
			var got []string
			for _, s := range spans {
				if s.TraceID != trace || spans[s.ParentSpanID].Name == "" && s.ParentSpanID != parent {
					t.Errorf("got the span %+v, want it in the trace %s, below a span that was sent or below %s", s, trace, parent)
				}
				// A process's span is described by its nearest ancestor that is not a process.
				above := spans[s.ParentSpanID]
				for s.get("process.pid") != "" && above.get("process.pid") != "" {
					above = spans[above.ParentSpanID]
				}
				got = append(got, fmt.Sprint(s.get("gen_ai.operation.name"), s.get("process.pid"), " ", s.get("gen_ai.tool.call.id"),
					s.get("gen_ai.usage.input_tokens"), "/", s.get("gen_ai.usage.output_tokens"), " under ", above.get("gen_ai.operation.name"), above.get("gen_ai.tool.call.id")))
			}
			story := b.Last().Story
			total := story.Summary().Usage
			want := []string{" / under ", fmt.Sprintf("invoke_agent %d/%d under ", total.Input, total.Output)}
			for _, turn := range story.Turns() {
				want = append(want, fmt.Sprintf("chat %d/%d under invoke_agent", turn.Usage.Input, turn.Usage.Output))
			}
			for _, call := range story.Calls() {
				want = append(want, "execute_tool "+call.ID+"/ under invoke_agent")
			}
			for _, p := range story.Processes() {
				if len(p.Execs) > 0 && p.Cause == event.ByCall {
					want = append(want, fmt.Sprint(p.PID, " / under execute_tool", p.Call))
				}
			}
			if diff := cmp.Diff(sorted(want), sorted(got)); diff != "" || total.Input == 0 {
				t.Errorf("with %d input tokens (want some), spans mismatch (-want +got):\n%s", total.Input, diff)
			}
			if len(findings) == 0 || !strings.HasPrefix(spans[findings[len(findings)-1].SpanID].Name, "execute_tool") {
				t.Errorf("got the log records %+v, want the last tied to an execute_tool span", findings)
			}
		})
	}
}

func readBatches(t *testing.T, path string) (spans map[string]span, records []span) {
	data, err := os.ReadFile(path)
	check(t, err)
	spans = map[string]span{}
	for line := range strings.Lines(string(data)) {
		var batch struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
			ResourceLogs  []struct{ ScopeLogs []struct{ LogRecords []span } }
		}
		check(t, json.Unmarshal([]byte(line), &batch))
		for _, resource := range batch.ResourceSpans {
			for _, s := range resource.ScopeSpans[0].Spans {
				spans[s.SpanID] = s
			}
		}
		for _, resource := range batch.ResourceLogs {
			records = append(records, resource.ScopeLogs[0].LogRecords...)
		}
	}
	return spans, records
}
