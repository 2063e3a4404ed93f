// Package enforce tests `tattle run --enforce` and `tattle learn` through the
// built binary, with root and without. Every attempt is made in a harness.Box, on
// files and servers of the test's own, and is checked at the file or server that it aims at.
package enforce
