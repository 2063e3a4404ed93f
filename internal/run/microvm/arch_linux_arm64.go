package microvm

// The machine, as QEMU and Debian name its parts.
const (
	qemuProgram = "qemu-system-aarch64"
	qemuPackage = "qemu-system-arm"
	board       = "virt,gic-version=max"
)

func boardArguments() string { return "console=ttyAMA0" }
