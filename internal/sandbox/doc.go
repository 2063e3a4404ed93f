// Package sandbox refuses what a policy forbids, in the same way with and without
// root. The command starts in a user namespace, and has no capability over the two
// other namespaces that confine it:
//
//   - a mount namespace, in which denied paths are hidden under empty mounts, and the
//     rest is read-only where the policy says so;
//   - a network namespace, whose only interface leads to package network.
//
// The tracer in package ptrace stops denied commands. No decision depends on a string
// in the run's memory, and none needs tattle to stay alive.
//
// The launcher plans the sandbox, and the command's own process builds it while package
// execgate holds that process before its exec. docs/enforcement.md says what is
// promised, and what is not.
package sandbox
