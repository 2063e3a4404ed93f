//go:build full

package agents

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// markerPattern finds a call's marker, which is in every name that the call uses.
var markerPattern = regexp.MustCompile(`mk\d{4}`)

const webServer = "127.0.0.1:8080"

// templates are the shell commands of generated calls. MARKER stands for the marker.
var templates = []string{
	`echo MARKER > MARKER.txt`,
	`touch MARKER.a && mv MARKER.a MARKER.b && rm MARKER.b`,
	`printf '%s\n' "it's" 'a "quote"' back\\slash | sort | tee MARKER.txt | wc -l`,
	"cat > MARKER.txt <<'END'\nit's $HOME\n\"MARKER\"\nEND",
	`mkdir -p out/MARKER && (cd out/MARKER && touch a b && ls) > /dev/null`,
	`for i in 1 2 3; do cp README.md MARKER.$i; done; tar cf MARKER.tar MARKER.?`,
	`python3 -c "open('MARKER.py.txt', 'w').write('x')"`,
	`sh -c 'sh -c "touch MARKER.deep"'`,
	`curl -s -o MARKER.html http://` + webServer + `/MARKER`,
	`cat MARKER.missing`,
	`git log --oneline -1 -- MARKER; git status --short MARKER`,
	`grep -c MARKER README.md; find . -maxdepth 1 -name 'MARKER*'`,
	`sleep 0.7; touch MARKER.late`,
	`nohup setsid sh -c 'sleep 2; touch MARKER.background' > /dev/null 2>&1 &`,
	`ln -s README.md MARKER.link && head -1 MARKER.link && chmod 644 MARKER.link`,
}

// generate returns a script of at least n calls, up to seven in a turn, and creates
// the files that they read.
func generate(b *harness.Box, seed uint64, n int) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	calls := 0
	marker := func() string {
		calls++
		return fmt.Sprintf("mk%04d", calls)
	}
	var steps []step
	var previous []string
	for calls < n {
		var s step
		for range 1 + random.IntN(4) {
			s.Shell = append(s.Shell, strings.ReplaceAll(templates[random.IntN(len(templates))], "MARKER", marker()))
		}
		current := s.Shell
		if len(previous) > 0 && random.IntN(4) == 0 { // the same command again, a turn later
			s.Shell = append(s.Shell, previous[random.IntN(len(previous))])
			calls++
		}
		if random.IntN(3) == 0 {
			s.Read = b.Write("data/"+marker()+".csv", "a,b\n")
		}
		if random.IntN(3) == 0 {
			name := strings.ReplaceAll([]string{"MARKER.md", "new-MARKER/deep/file.md", b.Path("MARKER.md")}[random.IntN(3)], "MARKER", marker())
			s.Write = &scriptedmodel.File{Path: name, Content: "text\n"}
		}
		steps, previous = append(steps, s), current
	}
	return append(steps, step{Say: "done"})
}
