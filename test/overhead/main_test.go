//go:build full

package overhead

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/aclements/go-moremath/stats"

	"tattle/internal/sys/reexec"
	"tattle/test/harness"
)

var rounds = flag.Int("rounds", 0, "measure everything this many times, in place of each benchmark's own number")

var baseline = flag.String("baseline", "", "the absolute path of another build of tattle, for StartToExit and Sustained to compare with")

// builds returns the binaries to measure: this tree's, and then any baseline.
func builds(b *testing.B) []string {
	if *baseline == "" {
		return []string{harness.Tattle(b)}
	}
	return []string{harness.Tattle(b), *baseline}
}

// A comparison holds one sample for each of builds.
type comparison [2]sample

// format gives the first build's mean, and its ratio to the baseline if there is one.
func (c comparison) format(format string) string {
	if c[1] == nil {
		return c[0].mean(format)
	}
	return c[0].mean(format) + "; " + c[0].ratioTo(c[1]) + " times the baseline"
}

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

// interleave measures each of n things once a round, in an order that differs from
// round to round, so that a machine whose speed drifts favours none.
func interleave(usualRounds, n int, measure func(i int)) {
	order := rand.New(rand.NewPCG(1, 1))
	for range cmp.Or(*rounds, usualRounds) {
		for _, i := range order.Perm(n) {
			measure(i)
		}
	}
}

// A sample holds one figure from each round.
type sample []float64

// mean gives the mean and its 95% confidence interval.
func (s sample) mean(format string) string {
	mean, low, high := stats.MeanCI(s, 0.95)
	return fmt.Sprintf(format+" ("+format+" to "+format+")", mean, low, high)
}

// ratioTo gives the geometric mean of the ratios to base, round by round, and its
// 95% confidence interval.
func (s sample) ratioTo(base sample) string {
	logs := make([]float64, len(s))
	for i := range s {
		logs[i] = math.Log(s[i] / base[i])
	}
	mean, low, high := stats.MeanCI(logs, 0.95)
	return fmt.Sprintf("%.3f (%.3f to %.3f)", math.Exp(mean), math.Exp(low), math.Exp(high))
}

// heading begins a table in Markdown.
func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
