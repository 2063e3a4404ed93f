// Command manpages writes tattle's manual pages, from its help, into a directory.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"tattle/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages DIR")
	}
	root := cli.Root()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "tattle", Manual: "tattle manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
