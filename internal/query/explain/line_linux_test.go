package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/patch"
	"tattle/test/sample"
)

func TestALineIsFollowedBackToItsWriter(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), `echo original >a; echo x >untouched; printf '\0' >binary`)
	tree.Prompt("Add a line")
	tree.Script(`echo one >>a; echo made >made`)
	tree.Outside(`sed -i 1imeanwhile a`)
	tree.Script(`mv a b`)
	tree.Prompt("Add another")
	tree.Script(`sed -i 1itwo b`)
	tree.Script(`mv b c`, `sed -i 1ithree c`)
	run := tree.End()
	tree.Outside(`sed -i 1iafterwards c; ln -s c link; mv made renamed; echo x >odd:1`)
	ix, err := index.Open(run)
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	r, err := patch.Read(run)
	if err != nil {
		t.Fatal(err)
	}
	describe := func(what string) string {
		line := explain.ParseLine(ix.Summary(), what, "/")
		if line == nil {
			return "no line"
		}
		x, err := explain.LineOrigin(ix, r.Tracker, r.Contents, *line)
		if err != nil {
			return err.Error()
		}
		text := fmt.Sprint(x.Line.Writer, " ", x.Line.Calls, " ", x.Line.Note)
		if len(x.Steps) > 0 {
			text += "/" + x.Steps[0].Text + "/" + x.Steps[1].Call
		}
		return text
	}
	for what, want := range map[string]string{
		"c:1":             "other [] something else wrote it",
		"c:2":             "run [call_4] /Add another/call_4",
		"c:3":             "run [call_3] /Add another/call_3",
		"c:4":             "other [] something else wrote it",
		"c:5":             "other [] it was there before",
		"c:6":             "run [call_1] /Add a line/call_1",
		"~/shop/link:6:2": "run [call_1]",
		"renamed:1":       "run [call_1]",
		"untouched:1":     "other [] the run did not change",
		"odd:1:1":         "other [] the run did not change",
		"c:7":             "c has no line 7: it has 6",
		"c:0":             "c has no line 0",
		"binary:1":        "binary is binary",
		".:1":             "read ",
		"example.com:443": "no line",
	} {
		if got := describe(what); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	if err := tree.Kept.Remove(); err != nil {
		t.Fatal(err)
	}
	if got := describe("c:6"); !strings.HasPrefix(got, "unknown [] its kept content has expired") {
		t.Errorf("without contents: got %q, want an unknown writer", got)
	}
}
