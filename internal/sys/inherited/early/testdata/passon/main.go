// Command passon executes its arguments, with the state that it started with.
package main

import (
	"os"
	"runtime"
	"syscall"

	"tattle/internal/sys/inherited"
	_ "tattle/internal/sys/inherited/early"
)

func main() {
	runtime.LockOSThread()
	inherited.AtStart.Restore()
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
