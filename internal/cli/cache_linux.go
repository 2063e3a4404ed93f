package cli

import (
	"sync"

	"tattle/internal/query/runcache"
	"tattle/internal/run/join"
)

func init() { runcache.IsRecorded = sync.OnceValue(func() bool { return join.Find() != nil }) }
