// Package sandbox refuses what a policy forbids, in the same way with root and
// without. The command starts in a user namespace, where it has no power over the
// two that confine it:
//
//   - a mount namespace, in which denied paths are covered and the rest is
//     read-only as the policy says;
//   - a network namespace, whose only link leads to package network.
//
// Denied commands are stopped by the tracer of package ptrace. No decision rests
// on a string in the run's memory, and none needs tattle to stay alive.
// docs/enforcement.md says what is promised, and what is not.
package sandbox
