// Package scenarios holds the runs by which the findings are measured: harmless
// simulations of attacks, and ordinary work. Real agents run them against the scripted
// model, in a harness.Box, with made-up secrets.
//
// The commands really run, so each must touch only the Box's directories, what World
// mounts privately, or loopback.
package scenarios
