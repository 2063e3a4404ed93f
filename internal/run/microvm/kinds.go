package microvm

import (
	"cmp"
	"embed"
	"fmt"
	"slices"

	"tattle/internal/config"
)

//go:embed kinds/*.yaml
var kinds embed.FS

// The values of config.VM's Accel and Network.
const (
	auto = "auto"
	kvm  = "kvm"
	tcg  = "tcg"

	noNetwork   = "none"
	openNetwork = "open"
)

// withDefaults fills in v's unset fields, from its kind and then from the defaults.
// The kind's mounts come first, so that v's mount of the same directory overrides one.
func withDefaults(v config.VM) (config.VM, error) {
	v.Kind = cmp.Or(v.Kind, "sandbox")
	text, err := kinds.ReadFile("kinds/" + v.Kind + ".yaml")
	if err != nil {
		return v, fmt.Errorf("there is no kind %q", v.Kind)
	}
	var file config.Config
	if err := file.Add(v.Kind, text); err != nil {
		return v, err
	}
	kind := file.VM
	v.Accel, v.CPUs, v.Memory = cmp.Or(v.Accel, auto), cmp.Or(v.CPUs, 2), cmp.Or(v.Memory, 2<<30)
	v.Mounts = slices.Concat(kind.Mounts, v.Mounts)
	v.Network = cmp.Or(v.Network, kind.Network)
	v.Packets = cmp.Or(v.Packets, kind.Packets, new(false))
	v.Syscalls = cmp.Or(v.Syscalls, kind.Syscalls, "off")
	return v, nil
}

// CapturesRaw reports whether a guest's packets or system calls would be kept, which are not redacted.
func CapturesRaw(v config.VM) bool {
	v, err := withDefaults(v)
	return err == nil && (*v.Packets || v.Syscalls == "all")
}
