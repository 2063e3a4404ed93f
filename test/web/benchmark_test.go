package web

import (
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tattle/internal/event"
	"tattle/test/sample"
)

// frames calls step on each of 120 animation frames, and returns the milliseconds between them.
const frames = `new Promise((done) => {
	const times = [];
	const frame = (now) => {
		if (times.push(now) > 120) return done(times.slice(1).map((time, i) => time - times[i]));
		(%s)(times.length);
		requestAnimationFrame(frame);
	};
	requestAnimationFrame(frame);
})`

func BenchmarkMillionEvents(b *testing.B) {
	store := b.TempDir()
	id := sample.Large(b, store, 1_000_000).ID
	tattle(b, store, "view") // builds the index
	b.Run("story", func(b *testing.B) {
		p := open(b, "about:blank")
		for b.Loop() {
			b.StopTimer()
			url := serve(b, store, id)
			b.StartTimer()
			p.do(chromedp.Navigate(url))
			p.waitFor(".call", "make pkg0")
			p.settle()
		}
	})
	url := serve(b, store)
	for _, c := range []struct{ view, step string }{
		{"log", `() => document.querySelector(".list").scrollBy(0, 120)`},
		{"timeline", `(n) => document.querySelector("canvas").dispatchEvent(
			new WheelEvent("wheel", {clientX: 600, deltaY: n <= 60 ? -30 : 30, cancelable: true}))`},
	} {
		b.Run(c.view, func(b *testing.B) {
			p := open(b, url)
			start := time.Now()
			p.visit("#/run/%s/%s", id, c.view)
			opening := time.Since(start)
			var times []float64
			for b.Loop() {
				times = append(times, eval[[]float64](p, frames, c.step)...)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(opening.Milliseconds()), "ms-to-open")
			b.ReportMetric(times[len(times)/2], "ms/frame-median")
			b.ReportMetric(times[len(times)*95/100], "ms/frame-p95")
		})
	}
	b.Run("last-row", func(b *testing.B) {
		for b.Loop() {
			p := open(b, url+"#/run/"+id+"/log")
			p.settle()
			eval[bool](p, `document.querySelector(".list").scrollTo(0, 1e9), true`)
			p.waitFor(".row .run", "end")
		}
	})
}

// BenchmarkLiveUpdate measures the time from an action's write to the journal until it
// is on the screen.
func BenchmarkLiveUpdate(b *testing.B) {
	store := b.TempDir()
	run := sample.Begin(b, store, "live", time.Now().Add(-time.Hour))
	run.Flush()
	p := open(b, serve(b, store, run.ID))
	p.settle()
	for b.Loop() {
		file := time.Now().Format("150405.000000")
		run.Shell("", "touch "+file, func(proc int) string {
			run.File(proc, event.Write, file)
			return ""
		})
		run.Flush()
		p.waitFor(".effects .target", file)
	}
	run.End("")
}
