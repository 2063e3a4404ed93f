package web

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tattle/internal/event"
	"tattle/test/sample"
)

func TestRunsFilterAndSort(t *testing.T) {
	store := t.TempDir()
	for i, r := range []struct {
		name, pr, folder, prompt string
		files                    []string
	}{
		{"one", "1", "shop", "Do the following, please", []string{"a", "b"}},
		{"twelve", "12", "my blog", "Why is the Rate Limit so low?", nil},
		{"other", "1 2", "shop", "Tidy up", strings.Fields("c d e f g h i j k l")},
	} {
		run := sample.BeginAs(t, store, event.Event{
			Time: event.At(sample.Start.Add(time.Duration(i) * time.Hour)), Name: r.name,
			Labels: map[string]string{"pr": r.pr}, Workspace: sample.Home + "/" + r.folder,
		})
		run.Prompt(r.prompt)
		run.Shell("", "touch "+strings.Join(r.files, " "), func(proc int) string {
			for _, file := range r.files {
				run.File(proc, event.Write, file)
			}
			return ""
		})
		run.End("Done.")
	}
	p := open(t, serve(t, store))
	shows := func(box, names string) {
		t.Helper()
		p.until(`document.querySelector("input[name=search]")?.value === %q && !document.querySelector(".loading") &&
			(new URLSearchParams(location.hash.split("?")[1]).get("search") ?? "") === %[1]q &&
			[...document.querySelectorAll(".runs a.name")].map((a) => a.textContent).join(" ") === %q`, box, names)
	}
	retype := func(text string) {
		eval[bool](p, `document.querySelector("input[name=search]").select(), true`)
		p.do(chromedp.KeyEvent(text))
	}

	p.until(`[...document.querySelectorAll(".runs tbody tr")].map((row) => row.cells[1].innerText + ":" + row.cells[7].innerText).join() === %q`,
		"~/shop:10,~/my blog:0,~/shop:2")
	p.waitFor(".runs td", "Do the following, please")
	p.click(".runs th a", "Changes")
	shows("", "other one twelve")
	p.click(".runs th a", "Changes")
	shows("", "twelve one other")

	p.click(".runs .badge", "pr=1 2")
	shows(`label:"pr=1 2"`, "other")
	eval[bool](p, `history.back(), true`)
	shows("", "twelve one other")
	p.click(".runs .folder", "my blog")
	shows(`folder:"/home/me/my blog"`, "twelve")

	retype("pr=1")
	shows("pr=1", "one")
	retype("low")
	shows("low", "")
	p.screenshot("runs-no-match")
	retype(`"low"`)
	shows(`"low"`, "twelve")
	retype("since:soon")
	p.waitFor("[role=alert]", `"soon" is not a time`)
	retype("touched:shop/b")
	shows("touched:shop/b", "one")
	retype("rate LIMIT")
	shows("rate LIMIT", "twelve")
	p.do(chromedp.Reload())
	shows("rate LIMIT", "twelve")
	p.click(".runs mark", "Limit")
	p.waitFor(".chosen", "touch")
}
