// Package web tests the page in Chromium, served by the built binary and exported by it.
package web

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tattle/test/harness"
)

// browser is the one Chromium that all tests share. CHROMIUM names its program, if that
// is not on the PATH.
var browser context.Context

func TestMain(m *testing.M) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if program := os.Getenv("CHROMIUM"); program != "" {
		options = append(options, chromedp.ExecPath(program))
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	defer stopAllocator()
	var stop context.CancelFunc
	browser, stop = chromedp.NewContext(allocator)
	defer stop()
	if err := chromedp.Do(browser); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need Chromium:", err)
		os.Exit(1)
	}
	m.Run()
}

// tattle runs the binary on a store, and returns what it printed.
func tattle(t testing.TB, store string, args ...string) string {
	t.Helper()
	out, err := exec.Command(harness.Tattle(t), append([]string{"--store", store}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("tattle %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// serve starts `tattle ui`, and returns the URL that it prints.
func serve(t testing.TB, store string, args ...string) string {
	t.Helper()
	cmd := exec.Command(harness.Tattle(t), append([]string{"ui", "--store", store}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, cmd.Process.Signal(os.Interrupt))
		check(t, cmd.Wait())
	})
	url, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(url)
}

// export returns the URL of a run's exported page.
func export(t testing.TB, store, run string) string {
	file := filepath.Join(t.TempDir(), "run.html")
	tattle(t, store, "export", run, "-o", file)
	return "file://" + file
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab is a browser tab. It fails its test if the page throws or violates its content
// security policy.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func open(t testing.TB, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	p := tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 800))
	messages := chromedp.Console(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for message, err := range messages {
			if err == nil && !strings.Contains(message.Text, "status of 4") {
				t.Errorf("got the console message %q, want none", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watcher.Wait()
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

func eval[T any](p tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	check(p.t, err)
	return value
}

// until waits up to a minute for a JavaScript expression to be true.
func (p tab) until(format string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !eval[bool](p, "Boolean("+format+")", args...); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("timed out waiting for %s; the page shows\n%s", fmt.Sprintf(format, args...), eval[string](p, "location.hash + document.body.innerText"))
		}
	}
}

const find = `[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))`

// waitFor waits for an element that matches selector and contains text.
func (p tab) waitFor(selector, text string) {
	p.t.Helper()
	p.until(find, selector, text)
}

// click clicks the first element that matches selector and contains text.
func (p tab) click(selector, text string) {
	p.t.Helper()
	p.waitFor(selector, text)
	at := eval[[2]float64](p, `{
		const element = `+find+`;
		element.scrollIntoView({block: "nearest"});
		const box = element.getClientRects()[0];
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector, text)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// visit sets the URL's fragment, and waits until the view is drawn.
func (p tab) visit(format string, args ...any) {
	p.t.Helper()
	eval[bool](p, `new Promise((done) => {
		const before = location.href;
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = %q;
		if (location.href === before) done(true);
	})`, fmt.Sprintf(format, args...))
	p.settle()
}

// settle waits until nothing is loading and the page has been painted.
func (p tab) settle() {
	p.t.Helper()
	const twoFrames = `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`
	eval[bool](p, twoFrames)
	p.until(`document.querySelector("main") && !document.querySelector(".loading, .row:empty")`)
	eval[bool](p, twoFrames)
}

// screenshot saves a picture of the tab in the directory TATTLE_SCREENSHOTS, if that is
// set.
func (p tab) screenshot(name string) {
	p.t.Helper()
	if dir := os.Getenv("TATTLE_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		check(p.t, err)
		check(p.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}
