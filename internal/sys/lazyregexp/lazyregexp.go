// Package lazyregexp compiles regular expressions on first use. One that is compiled in a
// package variable delays the start of every tattle process, and a run starts several.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that compiles expression on its first call, and panics if it is
// invalid. The function is safe for concurrent use.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
