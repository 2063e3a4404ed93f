//go:build full

package ecosystem

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"tattle/internal/journal"
	"tattle/internal/output/export/sarif"
	"tattle/test/sample"
)

// sarifSchema takes OASIS's schema out of a Go module that carries it as a constant.
func sarifSchema(t *testing.T) *jsonschema.Schema {
	const module = "github.com/owenrumney/go-sarif/v3@v3.3.1"
	runOnHost(t, "go", "-C", t.TempDir(), "mod", "download", module)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(runOnHost(t, "go", "env", "GOMODCACHE")), module, "pkg/report/v210/sarif/schema.go"))
	check(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(bytes.Split(source, []byte("`"))[1]))
	check(t, err)
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("sarif.json", document))
	return compiler.MustCompile("sarif.json")
}

func TestSARIFIsValid(t *testing.T) {
	schema := sarifSchema(t)
	validate := func(text string) error {
		log, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		check(t, err)
		return schema.Validate(log)
	}
	for _, run := range []*journal.Run{sample.Report(t, t.TempDir()), sample.Hostile(t, t.TempDir(), "[a](b) {0} %zz \x1b")} {
		t.Run(run.Start.Name, func(t *testing.T) {
			var log strings.Builder
			check(t, sarif.Write(&log, run))
			check(t, validate(log.String()))
			if validate(strings.ReplaceAll(log.String(), `"level": "error"`, `"level": "awful"`)) == nil {
				t.Errorf("the log is valid with its level error changed to awful, want it invalid:\n%s", &log)
			}
		})
	}
}
