package patch

import (
	"encoding/json"
	"os"
	"testing"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/overlay"
	"tattle/test/sample"
)

func TestAnOverlayIsMasked(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	run := sample.Report(t, t.TempDir())
	dir := run.Dir + "/changes/"
	must(t, os.Mkdir(dir, 0o700))
	file := func(hash, text string) overlay.State {
		must(t, os.WriteFile(dir+hash, []byte(text), 0o600))
		return overlay.State{Type: overlay.File, Mode: 0o644, Size: int64(len(text)), SHA256: hash}
	}
	list, err := json.Marshal([]overlay.Change{
		{Mount: sample.Workspace, Path: ".git/config", Old: file("1", "old\n"), New: file("2", "x9Kq2mZpL4vB7nRt\n"), Stale: true},
		{Mount: sample.Workspace, Path: "prod.env", Old: file("3", "SHOP=x9Kq2mZpL4vB7nRt\n")},
	})
	must(t, err)
	must(t, os.WriteFile(dir+"list.json", list, 0o600))
	wantText(t, patchOf(t, run, netchange.Selection{Paths: []string{sample.Workspace + "/.git"}}), `# modified .git/config: also changed here during the run; secrets are masked
diff --git a/.git/config b/.git/config
--- a/.git/config
+++ b/.git/config
@@ -1 +1 @@
-old
+*
`)
}
