package keep

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Each version of a file is charged versionCost, and a second for each bytesPerSecond of its
// size. A path may run ahead of the clock by burst, or by burstVersions if that is more.
const (
	versionCost    = 100 * time.Millisecond
	bytesPerSecond = 256 << 10
	burst          = time.Minute
	burstVersions  = 8
)

// A pacer limits how often a path gets a new version. Without it, n appends to one log would
// copy n growing files.
type pacer struct {
	paidUntil *simplelru.LRU[string, time.Time]
}

func newPacer() pacer { return pacer{newCache[string, time.Time](4 << 10)} }

// charge counts a version, and returns the time before which the path must not get another.
func (p pacer) charge(path string, size int64, now time.Time) (notBefore time.Time) {
	cost := versionCost + time.Duration(min(size, 1<<30))*time.Second/bytesPerSecond
	until, _ := p.paidUntil.Get(path)
	if until.Before(now) {
		until = now
	}
	until = until.Add(cost)
	p.paidUntil.Add(path, until)
	return until.Add(-max(burst, burstVersions*cost))
}
