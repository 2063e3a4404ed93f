package skill

import (
	_ "embed"
	"regexp"
	"slices"
	"sync"

	"tattle/internal/catalog"

	"github.com/goccy/go-yaml"
)

//go:embed words.yaml
var wordsYAML []byte

// vocabulary is words.yaml, with its cues compiled.
type vocabulary struct {
	cues  map[string]*regexp.Regexp
	lists map[string][]string
}

var words = sync.OnceValue(func() vocabulary {
	var file struct {
		Cues  map[string]string
		Lists map[string][]string
	}
	if err := yaml.Unmarshal(wordsYAML, &file); err != nil {
		panic(err) // it is embedded, and every test reads it
	}
	v := vocabulary{map[string]*regexp.Regexp{}, file.Lists}
	for name, cue := range file.Cues {
		v.cues[name] = regexp.MustCompile(`(?i)\b(?:` + cue + `)\b`)
	}
	for name, list := range v.lists {
		v.lists[name] = catalog.Expand(list...)
	}
	return v
})

func inList(list, word string) bool { return slices.Contains(words().lists[list], word) }

// firstCue returns where a cue first begins in text, or -1.
func firstCue(cue, text string) int {
	if at := words().cues[cue].FindStringIndex(text); at != nil {
		return at[0]
	}
	return -1
}

// lastCue returns where a cue last begins in text, or -1.
func lastCue(cue, text string) int {
	if all := words().cues[cue].FindAllStringIndex(text, -1); all != nil {
		return all[len(all)-1][0]
	}
	return -1
}

func hasCue(cue, text string) bool { return firstCue(cue, text) >= 0 }
