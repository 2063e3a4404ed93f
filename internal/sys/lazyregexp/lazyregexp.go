// Package lazyregexp puts off work for which every process of tattle would otherwise
// wait as it starts, and a run starts several.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New is regexp.MustCompile on first use.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
