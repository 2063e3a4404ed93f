// Package microvm tests `tattle run --vm` on Debian's kernels, under software
// emulation. Booting is slow, so each test checks many things.
package microvm
