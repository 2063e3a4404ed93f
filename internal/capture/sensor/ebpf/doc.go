// Package ebpf is the sensor that watches a run from inside the kernel. It needs
// root, and the run can neither notice nor leave it.
//
// The programs in bpf/ only capture: they copy arguments and paths into
// variable-length records, following the table in calls.go. What a record means
// is decided here, in Go. docs/sensors.md says what the sensor sees.
package ebpf

//go:generate ../../../../scripts/bpf2go -type action -type unseen -type abi -type arg -type layout -type stage -type tag -type mark -type operand -type header -type field -type socket_info bpf bpf/sensor.c

// Constants keep their C names, without the name of their type in front.
//go:generate sed -i -E "s/\\bbpf[A-Z][a-z]+([A-Z]+_[A-Z])/bpf\\1/" bpf_x86_bpfel.go bpf_arm64_bpfel.go
//go:generate gofmt -w bpf_x86_bpfel.go bpf_arm64_bpfel.go
