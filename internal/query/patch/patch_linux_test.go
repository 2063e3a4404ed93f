package patch

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/sample"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patchOf(t *testing.T, run *journal.Run, s netchange.Selection) string {
	t.Helper()
	r, err := Read(run)
	must(t, err)
	files, err := r.Files(s)
	must(t, err)
	var text strings.Builder
	for f := range files {
		for _, line := range r.Patch(f) {
			text.WriteString(line.Text + "\n")
		}
	}
	return text.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if d := cmp.Diff(want, regexp.MustCompile(`\[secret:[\w:-]+\]`).ReplaceAllString(got, "*")); d != "" {
		t.Errorf("mismatch (-want +got):\n%s", d)
	}
}

func TestThePatchRepeatsTheRun(t *testing.T) {
	const setup = `seq 30 >a; seq 5 >b; echo old >c; echo s >swap1; echo t >swap2; mkdir dir gone; echo 1 >dir/one; echo 2 >gone/two
		echo f >was-file; mkdir was-dir; echo g >was-dir/g; ln -s a link; printf 'x\r\ny' >crlf; : >empty; echo run >tool`
	scripts := []string{
		`sed -i s/^3$/three/ a; mv dir moved; echo more >>moved/one; rm -r gone empty; chmod +x tool`,
		`mv b c; mv swap1 x; mv swap2 swap1; mv x swap2; ln -sf c link; printf '\r\nz\033' >>crlf; echo 31 >>a`,
		`rm was-file; mkdir was-file; echo in >was-file/in; echo odd >"$(printf 'n w\n\377')"; : >blank`,
	}
	tree := sample.BeginTree(t, t.TempDir(), setup)
	copies := t.TempDir()
	tree.Outside("cp -a . " + copies + "/whole; cp -a . " + copies + "/by-turn")
	for _, script := range scripts {
		tree.Script(script)
	}
	run := tree.End()
	for name, selections := range map[string][]netchange.Selection{"whole": {{}}, "by-turn": {{Turn: 1}, {Call: "call_2"}, {Turn: 3}}} {
		for _, s := range selections {
			cmd, text := exec.Command("git", "apply"), patchOf(t, run, s)
			cmd.Dir, cmd.Env, cmd.Stdin = filepath.Join(copies, name), []string{"GIT_CEILING_DIRECTORIES=" + copies}, strings.NewReader(text)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s\n%s", name, err, out, text)
			}
		}
		tree.Outside("diff -r --no-dereference . " + copies + "/" + name + "; test -x " + copies + "/" + name + "/tool")
	}
}

func TestOrderFoldingAndComments(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), `echo rc >~/.rc; echo note >z; echo k >key.txt; mkdir -p .git/hooks; echo 1 >.git/HEAD`)
	tree.Script(`echo more >>~/.rc; rm z; chmod 600 key.txt; printf '\0\1' >a.bin; yes "" | head -500001 >lines; mkdir hollow; echo 2 >.git/HEAD; echo x >.git/hooks/pre-push
		mkdir -p node_modules/p; echo 1 >node_modules/p/a; echo 2 >node_modules/p/b`)
	run := tree.End()
	wantText(t, patchOf(t, run, netchange.Selection{}), `diff --git a/z b/z
deleted file mode 100644
--- a/z
+++ /dev/null
@@ -1 +0,0 @@
-note
diff --git a/.git/hooks/pre-push b/.git/hooks/pre-push
new file mode 100644
--- /dev/null
+++ b/.git/hooks/pre-push
@@ -0,0 +1 @@
+x
# created a.bin: binary (2 bytes)
# created hollow: a directory
# mode key.txt: permissions 0644 → 0600
# created lines: it is too large to compare (500001 bytes)
# modified ~/.rc
diff --git a/../.rc b/../.rc
--- a/../.rc
+++ b/../.rc
@@ -1 +1,2 @@
 rc
+more
# modified .git: 1 modified; --path .git shows them
# created node_modules: 2 created; --path node_modules shows them
`)
	if got := patchOf(t, run, netchange.Selection{Paths: []string{tree.Workspace + "/node_modules"}}); strings.Count(got, "new file") != 2 {
		t.Errorf("got\n%s\nwant the two files of the directory that was named", got)
	}
}

func TestWhatSomeoneElseChangedIsLeftOut(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), `seq 20 >a`)
	tree.Script(`sed -i s/^1$/first/ a`)
	tree.Outside(`sed -i s/^10$/outsider/ a`)
	tree.Script(`sed -i s/^20$/last/ a`)
	got := patchOf(t, tree.End(), netchange.Selection{})
	if strings.Contains(got, "outsider") || !strings.Contains(got, "+first") || !strings.Contains(got, "+last") || !strings.Contains(got, "part 2 of 2") {
		t.Errorf("got\n%s\nwant the run's two edits alone", got)
	}
}

func TestASharedChangeIsMarked(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), "")
	arguments := func(command string) []byte { return []byte(`{"command":"` + command + `"}`) }
	tree.Turn("", event.Call{ID: "one", Name: "Bash", Arguments: arguments("./first")}, event.Call{ID: "two", Name: "Bash", Arguments: arguments("./second")})
	log := event.Event{Kind: event.Change, Op: event.Before, Target: tree.Workspace + "/log"}
	tree.Add(tree.Exec(1, "/usr/bin/bash", "-c", "./first"), log)
	log.Detail = "overlap"
	second := tree.Exec(1, "/usr/bin/bash", "-c", "./second")
	tree.Add(second, log)
	hash, err := tree.Kept.Put([]byte("1\n2\n"), log.Target)
	must(t, err)
	log.Op, log.Detail, log.FileState = event.After, "", event.FileState{FileType: event.RegularFile, Perm: "0644", Inode: "1", Size: 4, Hash: hash, Kept: true}
	tree.Add(second, log)
	if got := patchOf(t, tree.End(), netchange.Selection{Call: "two"}); !strings.HasPrefix(got, "# created log: shared: ") || !strings.HasSuffix(got, "+1\n+2\n") {
		t.Errorf("got\n%s\nwant both lines, marked as shared", got)
	}
}

func TestContentsThatAreGoneOrNotTheUsers(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), `echo old >a`)
	tree.Script(`echo newer >a; echo built >b`)
	run := tree.End()
	for why, alter := range map[string]func(*journal.Run){
		"the run is another user's":               func(r *journal.Run) { r.Start.UID++ },
		"the run was recorded on another machine": func(r *journal.Run) { r.Start.Machine += "2" },
	} {
		other := *run
		other.Start = new(*run.Start)
		alter(&other)
		wantText(t, patchOf(t, &other, netchange.Selection{}), "# modified a: "+why+" (4 → 6 bytes)\n# created b: "+why+" (6 bytes)\n")
	}
	must(t, tree.Kept.Remove())
	const expired = "# modified a: its kept content has expired or was pruned (4 → 6 bytes)\n"
	wantText(t, patchOf(t, run, netchange.Selection{}), expired+"diff --git a/b b/b\nnew file mode 100644\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+built\n")
	tree.Outside("echo later >b")
	wantText(t, patchOf(t, run, netchange.Selection{}), expired+"# created b: its kept content has expired or was pruned (6 bytes)\n")
}

func TestACopyOfASecretFileIsMaskedAsOne(t *testing.T) {
	tree := sample.BeginTree(t, t.TempDir(), `echo SMTP=swordfish >.env`)
	tree.File(1, event.Read, tree.Workspace+"/.env")
	tree.Script(`cp .env backup`)
	tree.Script(`echo PORT=80 >>backup`)
	run := tree.End()
	for turn := range 3 {
		if got := patchOf(t, run, netchange.Selection{Turn: turn}); strings.Contains(got, "swordfish") || !strings.Contains(got, "SMTP=") {
			t.Errorf("turn %d: got\n%s\nwant the name without its value", turn, got)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "Zk8vQ2xw7LpN4rTy")
	tree := sample.BeginTree(t, t.TempDir(), `printf 'PORT=80\nPASSWORD=abc\n' >.env; echo SHOP=x9Kq2mZpL4vB7nRt >~/.env
		{ echo -----BEGIN PRIVATE KEY-----; for i in $(seq 9); do echo $i | sha256sum | cut -c-64; done; echo -----END PRIVATE KEY-----; } >notes`)
	dir := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "tattle")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(dir+"/config.yaml", []byte("redact: {patterns: ['acme-\\d+']}\n"), 0o600))
	tree.File(1, event.Read, tree.Home+"/.env")
	tree.Script(`sed -i s/abc/abd/ .env; sed -i 6s/^./Z/ notes; { cut -d= -f2 ~/.env; echo acme-1234 Zk8vQ2xw7LpN4rTy; } >copy`)
	got := patchOf(t, tree.End(), netchange.Selection{})
	wantText(t, got, `# modified .env: secrets are masked
diff --git a/.env b/.env
--- a/.env
+++ b/.env
@@ -1,2 +1,2 @@
 PORT=80
-PASSWORD=*
+PASSWORD=*
# created copy: secrets are masked
diff --git a/copy b/copy
new file mode 100644
--- /dev/null
+++ b/copy
@@ -0,0 +1,2 @@
+*
+* *
# modified notes: secrets are masked
diff --git a/notes b/notes
--- a/notes
+++ b/notes
@@ -3,7 +3,7 @@
 *
 *
 *
-*
+*
 *
 *
 *
`)
}
