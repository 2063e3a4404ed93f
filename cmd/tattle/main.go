// Command tattle is a flight recorder for AI agents.
package main

import (
	"os"

	"tattle/internal/cli"
	_ "tattle/internal/sys/inherited/early" // so that a recorded command inherits what tattle did
)

func main() { os.Exit(cli.Main()) }
