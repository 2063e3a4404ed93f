//go:build !cgo

package early

import "tattle/internal/sys/inherited"

// The assembly writes this.
var captured inherited.State

func init() { inherited.AtStart = captured }
