// Package ebpf is the sensor that watches a run from inside the kernel. It needs
// root, and the run can neither notice nor leave it.
//
// The BPF programs in bpf/ only capture: they copy arguments and paths into
// variable-length records, following the call table in calls.go. Go decides what a
// record means. docs/sensors.md says what the sensor sees.
//
// When a process opens a file for writing, on_syscall (bpf/call.h) puts a record
// in the ring buffer. Sensor.Run (sensor.go) reads it, record.parse (record.go)
// splits it into fields, decoder.open (files.go) makes the event, and the
// pathResolver (paths.go) supplies its path.
package ebpf

//go:generate ../../../../scripts/bpf2go -type action -type gap -type abi -type arg -type layout -type stage -type tag -type flag -type operand -type header -type field -type socket_info bpf bpf/sensor.c

// bpf2go puts a constant's type name in front of its C name. This removes it.
//go:generate sed -i -E "s/\\bbpf([A-Z][a-z]+)+([A-Z]+_[A-Z])/bpf\\2/" bpf_x86_bpfel.go bpf_arm64_bpfel.go
//go:generate gofmt -w bpf_x86_bpfel.go bpf_arm64_bpfel.go
