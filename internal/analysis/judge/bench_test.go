package judge_test

import (
	"strings"
	"testing"

	"tattle/internal/config"
)

// BenchmarkEvents measures the time per event for floods of the commonest events, under an agent's tool call.
func BenchmarkEvents(b *testing.B) {
	const compile = "+ sh -c 'cc -c a.c -o a.o' ; + cc -c a.c ; read /usr/include/x86_64-linux-gnu/bits/*.h ; read ./src/lib/*.h ; " +
		"read /usr/local/include/*.h @error=ENOENT ; write /tmp/cc1.s @created=true ; write ./obj/a.o @created=true ; delete /tmp/cc1.s ; exit ; as 2"
	for _, flood := range []struct{ name, step, config string }{
		{"reads", "read ./src/lib/deep/*.h", ""},
		{"reads by the agent", "as 1 ; read ./src/lib/deep/*.h ; read /usr/lib/node_modules/a/*.js", ""},
		{"writes", "write ./out/*.txt @created=true ; write /tmp/scratch/*.txt @created=true", ""},
		{"deletes", "delete ./node_modules/left-pad/*.js", ""},
		{"execs", "+ true ; read /etc/ld.so.cache ; read /usr/lib/libc.so.6 ; exit ; as 2", ""},
		{"build", compile, ""},
		{"build with a rule", compile, `rules: [{id: db, when: 'kind == "net" && host == "db.example.com"'}]`},
	} {
		b.Run(flood.name, func(b *testing.B) {
			events, c := record("user Build it ; call ./build.sh"+strings.Repeat(" ; "+flood.step, 2000)), load(b, flood.config)
			for b.Loop() {
				judgeAll(b, events, c)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
		})
	}
}

// BenchmarkShortRun measures the fixed cost of a run. It leaves out parsing the embedded
// files, which a process does only once.
func BenchmarkShortRun(b *testing.B) {
	events := record("$ true ; exit")
	for b.Loop() {
		judgeAll(b, events, new(config.Config))
	}
}
