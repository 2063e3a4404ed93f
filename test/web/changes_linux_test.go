package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"tattle/test/sample"
)

func TestDiffsInTheStoryAndInFiles(t *testing.T) {
	const markup = "<img/src=x/onerror=window.owned=1>"
	store := t.TempDir()
	tree := sample.BeginTree(t, store, `mkdir notes; echo 'Call Ann' >notes/monday; echo 'Pay rent' >notes/tuesday; echo 'alias l=ls' >~/.bashrc
		printf 'func total() int {\n\treturn price\n}\n' >cart.go; printf 'PORT=80\nPASSWORD=%s\n' hunter2 >.env`)
	tree.Prompt("Add the tax, and tidy up")
	tree.Script(`sed -i 's/price/price + tax/' cart.go`, `sed -i s/2$/3/ .env`, `printf '`+markup+`\342\200\256%0200d\n' 0 >"it's.html"`)
	tree.Script(`mkdir -p node_modules/tax; seq 3 >node_modules/tax/index.js`, `echo 'alias t=true' >>~/.bashrc`)
	tree.Script(`rm -r notes`)
	id := tree.End().ID

	p := open(t, serve(t, store, id))
	p.waitFor(".notice.bad", "notes/ (2 files)")
	p.waitFor(".call .diff .added", "return price + tax")
	p.waitFor(".call .diff .added", "PASSWORD=[secret:")
	p.waitFor(".call .diff .added", markup+`\u202e`)
	p.waitFor(".call .command", "tattle undo "+id+" --call call_1")
	if eval[bool](p, `Boolean(window.owned || document.querySelector("#app img") || document.body.innerText.includes("hunter"))`) {
		t.Error("the story made an element of a file's text or shows a password, want masked text")
	}
	p.visit("#/run/%s/story?call=call_3", id)
	p.waitFor(".chosen .diff .removed", "Call Ann")

	p.visit("#/run/%s/files", id)
	want := []string{"notes/", ".env", "cart.go", "it's.html", "~/.bashrc", "node_modules/"}
	rows := `[...document.querySelectorAll(".changes > .change > summary .target")].map((e) => e.textContent)`
	if got := eval[[]string](p, "%s", rows); !slices.Equal(got, want) {
		t.Errorf("got the changes %q, want %q", got, want)
	}
	p.waitFor(".notice .command", "tattle undo "+id)
	p.waitFor(".change .command", `--path '`+tree.Workspace+`/it'\''s.html'`)
	p.click(".change .target", "node_modules/")
	p.click(".change .change .target", "index.js")
	p.waitFor(".change .change .command", "index.js")
	eval[bool](p, `document.querySelector(".change .change .diff").scrollIntoView(), true`) // it is loaded once in view
	p.waitFor(".change .change .added", "+3")
	p.click(".switcher a", "All paths")
	p.waitFor(".row", "usr")

	for _, width := range []int64{1280, 400} {
		p.do(chromedp.EmulateViewport(width, 1000))
		for _, view := range []string{"story", "files"} {
			p.visit("#/run/%s/%s", id, view)
			p.waitFor(".diff .added", markup)
			p.settle()
			if eval[bool](p, `[...document.querySelectorAll("html, .scroll, .diff, .diff pre")].some((e) => e.scrollWidth > e.clientWidth)`) {
				t.Errorf("the view %s overflows, want it to fit %d pixels", view, width)
			}
			for _, theme := range []string{"light", "dark"} {
				eval[bool](p, `document.documentElement.dataset.theme = %q, true`, theme)
				p.screenshot(fmt.Sprintf("diff-%s-%s-%d", view, theme, width))
			}
		}
	}

	p = open(t, export(t, store, id))
	p.visit("#/run/%s/files", id)
	p.waitFor(".notice", "no diffs")
	p.click(".change .target", "cart.go")
	p.settle()
	if got := eval[string](p, "document.body.innerText"); strings.Contains(got, "return price") || strings.Contains(got, "tattle undo") {
		t.Errorf("the exported page shows\n%s\nwant no diff and no command", got)
	}
}
