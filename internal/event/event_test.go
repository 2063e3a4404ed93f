package event

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func FuzzEscape(f *testing.F) {
	for _, s := range []string{"", "plain", `printf '\xff'`, "a\xffb", "\uFFFD", "\uFFFDff", "\uFFFD\xff", "\xef\xbf", "é\xc3"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		escaped := Escape(s)
		if !utf8.ValidString(escaped) || Unescape(escaped) != s {
			t.Errorf("%q became %q, and then %q", s, escaped, Unescape(escaped))
		}
	})
}

func TestEscapeTouchesOnlyStrayBytes(t *testing.T) {
	for in, want := range map[string]string{"caf\xe9.txt": "caf\uFFFDe9.txt", `é \xff` + "\uFFFD": `é \xff` + "\uFFFD"} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %q, want %q", in, got, want)
		}
	}
}

// The fast paths must agree with encoding/json on every input.
func FuzzJSON(f *testing.F) {
	for _, line := range []string{
		`{"seq":412,"time":"2026-12-25T08:18:07.123456789Z","kind":"file","op":"read","target":"/a","created":true,"pid":3}`,
		`{"seq":1,"kind":"process","op":"exit","exit":0,"argv":["a","<\u2028"],"cause":"call","evidence":["time"]}`,
		`{"kind":"model","usage":{"input":1},"arguments":{"a": 1},"labels":{"b":"é"},"messages":[]}`,
		`{"seq":01}`, `{"seq":1e3}`, `{"seq":-1,"created":false}`, `{"SEQ":1}`, `{"seq":1,}`, `{"target":"a\"}`, `{"time":"x"}`,
		`{"exit":0}`, `{"seq":9223372036854775808}`, `{"argv":["a",]}`, `{"argv":[]}`, `{"argv":["a","b"],"argv":["c"]}`, `{"op":"a"}x`,
		`{"time":"1969-12-31T23:59:59.000000001+02:00"}`,
	} {
		f.Add([]byte(line))
	}
	// Each field alone, and all together, so that none can be missing from the codec or out of order.
	empty := func() *Attributed { return &Attributed{Event: new(Event)} }
	all := empty()
	for _, field := range Fields {
		alone := empty()
		fill(field.Of(alone))
		fill(field.Of(all))
		for _, e := range []*Attributed{alone, all} {
			line, err := json.Marshal(e)
			if err != nil || field.IsEmpty(e) || !field.IsEmpty(empty()) {
				f.Fatalf("%s: %v, or IsEmpty is wrong", field.Name, err)
			}
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		want := new(Event)
		wantErr := json.Unmarshal(line, want)
		got, err := Parse(line)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("Parse: %v; encoding/json: %v", err, wantErr)
		}
		if err != nil {
			return
		}
		if !reflect.DeepEqual(want, got) {
			t.Fatalf("Parse() mismatch (-encoding/json +got):\n%s", cmp.Diff(want, got))
		}
		checkEncoding(t, got)
		if attributed := empty(); json.Unmarshal(line, attributed) == nil {
			checkEncoding(t, attributed)
		}
	})
}

// checkEncoding fails unless AppendJSON writes the same bytes as encoding/json.
func checkEncoding(t *testing.T, e interface{ AppendJSON([]byte) ([]byte, error) }) {
	t.Helper()
	var want bytes.Buffer
	enc := json.NewEncoder(&want)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(e); err != nil {
		t.Fatal(err)
	}
	if got, err := e.AppendJSON(nil); err != nil || string(got)+"\n" != want.String() {
		t.Errorf("AppendJSON() = %s, %v; want %s", got, err, &want)
	}
}

func TestRawEventCopiesEveryField(t *testing.T) {
	convertedElsewhere := []string{"Time", "Socket", "Payload"}
	for field := range reflect.TypeFor[Raw]().Fields() {
		if slices.Contains(convertedElsewhere, field.Name) {
			continue
		}
		var raw Raw
		var want Event
		fill(reflect.ValueOf(&raw).Elem().FieldByName(field.Name))
		fill(reflect.ValueOf(&want).Elem().FieldByName(field.Name))
		if diff := cmp.Diff(want, raw.Event()); diff != "" {
			t.Errorf("Raw.Event() with only %s set: mismatch (-want +got):\n%s", field.Name, diff)
		}
	}
}

func TestRawEventEscapesTheKernelsBytes(t *testing.T) {
	const in, out = "\xff", "\uFFFDff"
	raw := Raw{Target: in, Typed: in, Dest: in, Detail: in, Script: in, Cwd: in, Host: in, Argv: []string{"a", in}, Stdio: []string{in}}
	want := Event{Target: out, Typed: out, Dest: out, Detail: out, Script: out, Cwd: out, Host: out, Argv: []string{"a", out}, Stdio: []string{out}}
	if diff := cmp.Diff(want, raw.Event()); diff != "" {
		t.Errorf("Raw.Event() mismatch (-want +got):\n%s", diff)
	}
	if raw.Argv[1] != in {
		t.Errorf("Raw.Event() changed its receiver's argv to %q", raw.Argv)
	}
}

// fill gives v a value that is not empty.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"a":1}`))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"a": "b"}))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}

func TestTimeHasAFixedWidth(t *testing.T) {
	for at, want := range map[Time]string{
		0: "1970-01-01T00:00:00.000000000Z", -1: "1969-12-31T23:59:59.999999999Z", 1.8e18 + 1200: "2027-01-15T08:00:00.000001200Z",
	} {
		if at.String() != want {
			t.Errorf("%d is %s, want %s", int64(at), at, want)
		}
	}
}

var fileRead = &Event{Seq: 412, Time: 1.8e18, Kind: File, Op: Read, Target: "/usr/lib/go/src/net/http/server.go", PID: 3121, Proc: 17}

func BenchmarkWrite(b *testing.B) {
	b.Run("AppendJSON", func(b *testing.B) {
		for buf := []byte{}; b.Loop(); {
			buf, _ = fileRead.AppendJSON(buf[:0])
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		for b.Loop() {
			_, _ = json.Marshal(fileRead)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	line, _ := fileRead.AppendJSON(nil)
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = Parse(line)
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		for b.Loop() {
			_ = json.Unmarshal(line, new(Event))
		}
	})
}
