package microvm

// QEMU's program, its Debian package, and its machine type for this architecture.
const (
	qemuProgram = "qemu-system-aarch64"
	qemuPackage = "qemu-system-arm"
	machineType = "virt,gic-version=max"
)

func archKernelArgs() string { return "console=ttyAMA0" }
