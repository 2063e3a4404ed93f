package otlp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	resources "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/lazyregexp"
)

const (
	schemaURL = "https://opentelemetry.io/schemas/1.41.0"
	batchSize = 2 << 20 // bytes
)

// Options adjust an export.
type Options struct {
	// Follow waits for a live run to end, and delivers each span soon after it ends.
	Follow bool
	// Content includes prompts, replies, arguments and results.
	Content bool
}

// A Destination takes one batch of a signal, which is "traces" or "logs".
type Destination func(ctx context.Context, signal string, batch proto.Message) error

// File writes each batch as a line of OTLP's JSON, as the Collector's file
// receiver reads it.
func File(w io.Writer) Destination {
	return func(_ context.Context, _ string, batch proto.Message) error {
		line, err := marshalJSON(batch)
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		return err
	}
}

// idMember matches a JSON member that holds an id. It cannot match inside a string,
// where the quotes would be escaped.
var idMember = lazyregexp.New(`[{,] ?"(?:traceId|spanId|parentSpanId)": ?"[\w+/=]+"`)

// marshalJSON encodes m as OTLP's JSON, which is protobuf's except that ids are in hex
// and not in base64.
func marshalJSON(m proto.Message) ([]byte, error) {
	data, err := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(m)
	return idMember().ReplaceAllFunc(data, func(member []byte) []byte {
		parts := strings.Split(string(member), `"`)
		id, _ := base64.StdEncoding.DecodeString(parts[3])
		parts[3] = hex.EncodeToString(id)
		return []byte(strings.Join(parts, `"`))
	}), err
}

// Export delivers a run as one trace, in batches. The trace continues the TRACEPARENT
// that the run was started with or, failing that, this process's.
func Export(ctx context.Context, run *journal.Run, to Destination, o Options) error {
	content := o.Content || strings.EqualFold(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"), "true")
	b := newBuilder(run.Start, cmp.Or(run.Start.Labels[event.TraceLabel], os.Getenv("TRACEPARENT")), content)
	resource, scope := resourceOf(run.Start), &common.InstrumentationScope{Name: "tattle", Version: run.Start.Version}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	size, flushed := 0, time.Now()
	flush := func() {
		var err error
		if len(b.spans) > 0 && ctx.Err() == nil {
			err = to(ctx, "traces", &traces.TracesData{ResourceSpans: []*traces.ResourceSpans{{
				Resource: resource, ScopeSpans: []*traces.ScopeSpans{{Scope: scope, SchemaUrl: schemaURL, Spans: b.spans}},
			}}})
		}
		if len(b.records) > 0 && ctx.Err() == nil && err == nil {
			err = to(ctx, "logs", &logs.LogsData{ResourceLogs: []*logs.ResourceLogs{{
				Resource: resource, ScopeLogs: []*logs.ScopeLogs{{Scope: scope, LogRecords: b.records}},
			}}})
		}
		if b.spans, b.records, size, flushed = nil, nil, 0, time.Now(); err != nil {
			fail(err)
		}
	}
	reader := summary.NewReader(run, judge.Options{OnFinding: b.addFinding, OnEvent: func(e *event.Attributed) {
		before := len(b.spans)
		b.addEvent(e)
		for _, s := range b.spans[before:] {
			size += proto.Size(s)
		}
		if size >= batchSize {
			flush()
		}
	}})
	b.story = reader.Story()
	read := reader.ReadAll
	if o.Follow {
		read = func() error {
			return reader.Follow(ctx, func() {
				if time.Since(flushed) >= time.Second {
					flush()
				}
			})
		}
	} else if run.State() == journal.Live {
		return errors.New("the run is still being recorded: add --follow to send it as it goes")
	}
	if err := read(); err != nil {
		return err
	}
	b.finish()
	flush()
	return context.Cause(ctx)
}

func resourceOf(start *event.Event) *resources.Resource {
	a := attributes{"service.name": "tattle", "host.name": start.Machine, "tattle.run.id": start.ID, "tattle.run.name": start.Name}
	for key, value := range start.Labels {
		a["tattle.label."+key] = value
	}
	for key, value := range parsePairs(os.Getenv("OTEL_RESOURCE_ATTRIBUTES")) {
		a[key] = value
	}
	if name := os.Getenv("OTEL_SERVICE_NAME"); name != "" {
		a["service.name"] = name
	}
	return &resources.Resource{Attributes: a.list()}
}
