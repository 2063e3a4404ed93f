package docs

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
)

// links returns a page's links and images within the repository, with their paths resolved.
func (p page) links(t *testing.T) (links []*url.URL) {
	var targets []string
	for _, link := range nodes[*ast.Link](p.root) {
		targets = append(targets, string(link.Destination))
	}
	for _, image := range nodes[*ast.Image](p.root) {
		targets = append(targets, string(image.Destination))
	}
	for _, target := range targets {
		switch link, err := url.Parse(target); {
		case err != nil:
			t.Errorf("%s: %v", p.path, err)
		case link.Scheme != "":
		case link.Path == "":
			links = append(links, &url.URL{Path: p.path, Fragment: link.Fragment})
		default:
			links = append(links, &url.URL{Path: filepath.Join(filepath.Dir(p.path), link.Path), Fragment: link.Fragment})
		}
	}
	return links
}

// notInAnchor is what GitHub drops from a heading.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	anchors := map[url.URL]bool{}
	for _, p := range all {
		for _, heading := range nodes[*ast.Heading](p.root) {
			name := notInAnchor.ReplaceAllString(strings.ToLower(p.text(heading)), "")
			anchors[url.URL{Path: p.path, Fragment: strings.ReplaceAll(name, " ", "-")}] = true
		}
	}
	for _, p := range all {
		for _, link := range p.links(t) {
			if _, err := os.Stat(link.Path); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if link.Fragment != "" && !anchors[*link] {
				t.Errorf("%s: there is no heading for %s", p.path, link)
			}
		}
	}
}

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	all := pages(t)
	linked := map[string]bool{}
	for _, link := range all[0].links(t) {
		linked[link.Path] = true
	}
	for _, p := range all[1:] {
		if !linked[p.path] {
			t.Errorf("no link to %s", p.path)
		}
	}
}

// ownPath finds the scripts and packages that a page tells its reader to run.
var ownPath = regexp.MustCompile("(?m)(?:^|[ `])(scripts/[a-z0-9-]+|\\./(?:cmd|internal|test)(?:/\\w+)+)(?:$|[ `]|/\\.\\.\\.)")

func TestScriptsAndPackagesExist(t *testing.T) {
	for _, p := range pages(t) {
		for _, match := range ownPath.FindAllSubmatch(p.source, -1) {
			if _, err := os.Stat(filepath.Join(repoRoot, string(match[1]))); err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
		}
	}
}
