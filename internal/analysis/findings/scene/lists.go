package scene

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
)

//go:embed lists.yaml
var listsYAML []byte

var lists = sync.OnceValue(func() map[string][]string {
	named := parseLists(listsYAML)
	for name, list := range named {
		named[name] = expand(named, list)
	}
	return named
})

// Lists reads, on first use, another package's embedded file of named lists, in
// which $name is one of the built-in ones.
func Lists(file []byte) func() map[string][]string {
	return sync.OnceValue(func() map[string][]string {
		named := parseLists(file)
		for name, list := range named {
			named[name] = Expand(list...)
		}
		return named
	})
}

func parseLists(file []byte) (named map[string][]string) {
	if err := yaml.Unmarshal(file, &named); err != nil {
		panic(err) // it is embedded, and every test reads it
	}
	return named
}

// Expand replaces each $name among items by the members of that built-in list.
// It panics on an unknown name.
func Expand(items ...string) []string { return expand(lists(), items) }

func expand(named map[string][]string, items []string) []string {
	var all []string
	for _, item := range items {
		name, isList := strings.CutPrefix(item, "$")
		switch {
		case !isList:
			all = append(all, item)
		case named[name] == nil:
			panic("no built-in list " + item)
		default:
			all = append(all, expand(named, named[name])...)
		}
	}
	return all
}

// listsWith gives the names of the lists that hold each item.
var listsWith = sync.OnceValue(func() map[string][]string {
	with := map[string][]string{}
	for name, list := range lists() {
		for _, item := range list {
			with[item] = append(with[item], name)
		}
	}
	return with
})

func listed(list, name string) bool { return slices.Contains(listsWith()[name], list) }
