// Package ptrace is the sensor that needs no privilege. A seccomp filter stops the
// run's processes at the system calls of interest, and a tracer decodes them.
//
// A call that the filter selects fails if no tracer is attached. The tracer is
// therefore a process of its own, which outlives the recorder until its last
// tracee has exited. docs/rootless.md says what this costs, and what cannot work
// under it.
//
// # From a system call to an event
//
// When a thread opens a file for writing:
//
//  1. The filter (filter.go), compiled from the table of calls (syscalls.go), stops it.
//  2. The tracer (tracer.go) collects the stop and passes it to the thread
//     (thread.go), which looks the call up in the table.
//  3. Package caller reads the arguments, and fileDecoder.open (files.go) runs. It
//     returns an exitHandler, so the thread stops again on return. Before the thread goes on,
//     the holder (hold.go) passes the call to the checker and the keeper, if there are any.
//  4. The exitHandler asks package caller for the new descriptor's path, and gives
//     the event to the process's emitter (emitter.go).
//  5. The outbox (outbox.go) sends it to the recorder, where Sensor.Run (sensor.go)
//     delivers it.
//
// # Types
//
//	tracer           the event loop: waits for stops and resumes threads
//	processTable     the run's threads and processes; follows forks, execs and exits
//	thread           the system call that one thread is in, and its decoders
//	holder           passes the calls that change paths to the checker and the keeper, one at a time
//	tracee           ptrace requests on one thread: registers, injected calls
//	memory           reads of a tracee's memory
//	fdTable          the descriptors of a process whose traffic is counted
//	fileDecoder      opens, renames, locks and other calls on files
//	socketDecoder    socket, connect, listen and accept
//	transferDecoder  reads and writes on watched descriptors
//	execDecoder      execs, and the deny list for commands
//	systemDecoder    signals, tracing, user ids, mounts, namespaces, modules
//	stream           the bytes of one connection, as chunks or DNS lookups
//	decryption       a stream's TLS, decrypted by package tlskeys into another stream
//	emitter          a process's events, into the outbox
//
// A decoder holds only the parts that it needs, and never sees the thread or the
// tracer. Everything is used from the tracer's one OS thread, except that the outbox,
// under its lock, also reads the counts of open connections (traffic.go).
package ptrace
