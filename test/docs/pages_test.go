// Package docs checks that the README, the manual and the help agree with the product.
package docs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const repoRoot = "../.."

// A page is one Markdown file, parsed.
type page struct {
	path   string
	source []byte
	root   ast.Node
}

// pages returns the README, and then every other page.
func pages(t *testing.T) []page {
	t.Helper()
	manual, _ := filepath.Glob(repoRoot + "/docs/*.md")
	if len(manual) == 0 {
		t.Fatal("the manual is missing")
	}
	others := []string{repoRoot + "/CONTRIBUTING.md", repoRoot + "/SECURITY.md", repoRoot + "/CHANGELOG.md"}
	var all []page
	for _, path := range slices.Concat([]string{repoRoot + "/README.md"}, others, manual) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, page{path, source, goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))})
	}
	return all
}

// nodes returns all those of one type, at or below root.
func nodes[T ast.Node](root ast.Node) (found []T) {
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if node, ok := n.(T); ok && entering {
			found = append(found, node)
		}
		return ast.WalkContinue, nil
	})
	return found
}

// text returns what an inline node or a heading says, without its markup.
func (p page) text(n ast.Node) string {
	var words strings.Builder
	for _, piece := range nodes[*ast.Text](n) {
		words.Write(piece.Value(p.source))
	}
	return strings.ReplaceAll(words.String(), "\n", " ")
}

// blocks returns the fenced blocks in one language.
func (p page) blocks(language string) (texts []string) {
	for _, block := range nodes[*ast.FencedCodeBlock](p.root) {
		if string(block.Language(p.source)) == language {
			texts = append(texts, string(block.Lines().Value(p.source)))
		}
	}
	return texts
}
