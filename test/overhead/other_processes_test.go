//go:build full

package overhead

import (
	"bufio"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/test/harness"
)

// BenchmarkOutsiders measures what a run costs other processes: this one is outside
// the run, and times its own system calls. The last column
// is taken once the run has ended, and so shows what it left behind.
func BenchmarkOutsiders(b *testing.B) {
	box := harness.New(b, nil)
	zero, err := unix.Open("/dev/zero", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	must(b, err)
	defer unix.Close(zero)
	buf := make([]byte, 1)
	calls := []struct {
		name string
		call func()
	}{
		{"`getppid`, which no program looks at", func() { unix.Getppid() }},
		{"`read`, which the tap looks at", func() { _, _ = unix.Read(zero, buf) }},
		{"`openat`, which the sensor looks at", func() { _, _ = unix.Open("", unix.O_RDONLY, 0) }},
	}
	measure := func() (nanoseconds []float64) {
		const times = 500_000
		time.Sleep(200 * time.Millisecond) // for tattle to be idle
		for _, c := range calls {
			began := time.Now()
			for range times {
				c.call()
			}
			nanoseconds = append(nanoseconds, float64(time.Since(began))/times)
		}
		return nanoseconds
	}
	alone, during, after := make([]sample, len(calls)), make([]sample, len(calls)), make([]sample, len(calls))
	interleave(15, 1, func(int) {
		before := measure()
		end := idleRun(b, box)
		beside := measure()
		end()
		for i, later := range measure() {
			alone[i], during[i], after[i] = append(alone[i], before[i]), append(during[i], beside[i]-before[i]), append(after[i], later-before[i])
		}
	})
	heading("Nanoseconds a system call, outside the run", "Call", "Alone", "Added during a run", "Added after it")
	for i, c := range calls {
		row(c.name, alone[i].mean("%.0f"), during[i].mean("%.0f"), after[i].mean("%.0f"))
	}
}

// idleRun starts a run whose command waits.
func idleRun(b *testing.B, box *harness.Box) (end func()) {
	cmd := box.Command(append(tattleRun(b, box), "sh", "-c", "echo waiting; cat")...)
	input, err := cmd.StdinPipe()
	must(b, err)
	output, err := cmd.StdoutPipe()
	must(b, err)
	box.Start(cmd)
	_, err = bufio.NewReader(output).ReadString('\n')
	must(b, err)
	return func() {
		must(b, input.Close())
		must(b, cmd.Wait())
	}
}
