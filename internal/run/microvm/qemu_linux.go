package microvm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/guest"
	"tattle/internal/run/microvm/kernel"
	"tattle/internal/sys/debuglog"
)

const kvmDevice = "/dev/kvm"

// A machine is one QEMU process. QEMU inherits every file that it needs as a descriptor, so
// there are no temporary files to remove, and no paths to quote.
type machine struct {
	port, link net.Conn   // the serial port, and the NIC's link, which is nil without a network
	console    tailBuffer // the guest's console, and QEMU's standard error

	cmd    *exec.Cmd
	exited chan struct{}
}

func findQEMU() (string, error) {
	path, err := exec.LookPath(qemuProgram)
	if err != nil {
		return "", errors.New(qemuProgram + " is not installed: the package " + qemuPackage + " has it")
	}
	return path, nil
}

// probeKVM returns why QEMU could not open KVM, without opening it. When tattle is root, groups
// holds the supplementary group that QEMU needs for the device, if any.
func probeKVM() (groups []uint32, err error) {
	var device unix.Stat_t
	switch {
	case unix.Stat(kvmDevice, &device) != nil:
		return nil, errors.New("there is no " + kvmDevice)
	case os.Geteuid() != 0:
		if unix.Access(kvmDevice, unix.R_OK|unix.W_OK) != nil {
			return nil, errors.New("you may not use " + kvmDevice + ": join the group kvm")
		}
	case device.Mode&0o006 == 0o006:
	case device.Mode&0o060 == 0o060 && device.Gid != 0:
		return []uint32{device.Gid}, nil
	default:
		return nil, errors.New("only root may use " + kvmDevice + ", and QEMU is never root: give the device to the group kvm")
	}
	return nil, nil
}

// boot starts QEMU.
func boot(v config.VM, l *layout, notice func(string)) (_ *machine, err error) {
	path, err := findQEMU()
	if err != nil {
		return nil, err
	}
	k, err := findKernel(v, l.expand)
	if err != nil {
		return nil, err
	}
	slog.Debug("booting a guest", "qemu", path, "kernel", k.Image, "modules", k.Modules, "shares", len(l.Shares), "network", v.Network)
	kernelArgs := archKernelArgs() + " quiet panic=-1 cryptomgr.notests rdinit=" + channel.Program
	if l.Debug { // the kernel passes an unknown NAME=VALUE to init as a variable
		kernelArgs += " " + strings.Join(debuglog.StderrEnv(), " ")
	}
	m := &machine{exited: make(chan struct{})}
	m.cmd = exec.Command(path, "-machine", machineType, "-cpu", "max",
		"-smp", strconv.Itoa(v.CPUs), "-m", strconv.Itoa(int(v.Memory>>20)),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
		"-global", "virtio-mmio.force-legacy=false", "-device", "virtio-serial-device,max_ports=2",
		"-append", kernelArgs+" -- "+guest.Init.Args()[0])
	m.cmd.Dir, m.cmd.Env, m.cmd.Stdout, m.cmd.Stderr = "/", []string{}, &m.console, &m.console
	m.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	defer func() {
		for _, f := range m.cmd.ExtraFiles {
			f.Close()
		}
		if err != nil {
			m.closeSockets()
		}
	}()
	if err := m.chooseAccelerator(v.Accel, notice); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.addKernel(k, l), m.addStorage(l), m.addPorts(l.Network)); err != nil {
		return nil, err
	}
	started := make(chan error)
	go func() {
		defer close(m.exited)
		runtime.LockOSThread() // Pdeathsig fires when the parent thread exits, so keep it alive
		err := m.cmd.Start()
		if started <- err; err == nil {
			_ = m.cmd.Wait() // the console says more than the status
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start QEMU: %w", err)
	}
	return m, nil
}

func (m *machine) addArgs(args ...string) { m.cmd.Args = append(m.cmd.Args, args...) }

// passFile makes QEMU inherit f, and returns its descriptor number there.
func (m *machine) passFile(f *os.File) string {
	m.cmd.ExtraFiles = append(m.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(m.cmd.ExtraFiles))
}

const emulationNotice = "the guest's processor is emulated, which is slow: "

func (m *machine) chooseAccelerator(accel string, notice func(string)) error {
	var groups []uint32
	err := errors.New("vm.accel is tcg")
	if accel != tcg {
		groups, err = probeKVM()
	}
	switch {
	case err == nil:
		m.addArgs("-accel", kvm)
	case accel == kvm:
		return fmt.Errorf("vm.accel is kvm, but %w", err)
	default:
		notice(emulationNotice + err.Error())
	}
	if accel != kvm {
		m.addArgs("-accel", tcg) // QEMU takes the first that works
	}
	if os.Geteuid() == 0 {
		m.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID, Groups: groups}
	}
	return nil
}

// fellBackToTCG reports whether QEMU tried KVM, and then used emulation.
func (m *machine) fellBackToTCG() bool {
	return strings.Contains(m.console.String(), "falling back to tcg")
}

func (m *machine) addKernel(k kernel.Kernel, l *layout) error {
	image, err := os.Open(k.Image)
	if err != nil {
		return err
	}
	defer image.Close()
	for option, write := range map[string]func(io.Writer) error{
		"-kernel": func(to io.Writer) error { _, err := io.Copy(to, image); return err },
		"-initrd": func(to io.Writer) error { return writeInitramfs(to, k, l) },
	} {
		fd, err := unix.MemfdCreate(option[1:], unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), option[1:])
		m.addArgs(option, "/proc/self/fd/"+m.passFile(f))
		if err := write(f); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) addStorage(l *layout) error {
	for i, s := range l.Shares {
		dir, err := openShare(l.sources[s.Path], s.Mode != config.ReadOnly)
		if err != nil {
			return err
		}
		// QEMU enforces read-only shares, so even the guest's root cannot write to them.
		tag, readOnly := channel.MountTag(i), "on"
		if s.Mode == config.ReadWrite {
			readOnly = "off"
		}
		m.addArgs("-fsdev", "local,security_model=none,multidevs=remap,id="+tag+",readonly="+readOnly+",path=/proc/self/fd/"+m.passFile(dir)+"/.",
			"-device", "virtio-9p-device,fsdev="+tag+",mount_tag="+tag)
	}
	if !l.Disk {
		return nil
	}
	disk, err := os.Open(l.disk)
	if err != nil {
		return err
	}
	m.addArgs("-add-fd", "set=1,fd="+m.passFile(disk), "-drive", "id=root,if=none,format=raw,readonly=on,file.locking=off,file.filename=/dev/fdset/1",
		"-device", "virtio-blk-device,drive=root")
	return nil
}

func (m *machine) addPorts(network bool) (err error) {
	var fd string
	if m.port, fd, err = m.socketPair(); err != nil {
		return err
	}
	m.addArgs("-chardev", "socket,id=port,fd="+fd, "-device", "virtserialport,nr=1,chardev=port")
	if network {
		m.link, fd, err = m.socketPair()
		m.addArgs("-netdev", "socket,id=card,fd="+fd, "-device", "virtio-net-device,netdev=card")
	}
	return err
}

func (m *machine) socketPair() (ours net.Conn, theirs string, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, "", err
	}
	f := os.NewFile(uintptr(fds[0]), "guest")
	defer f.Close()
	ours, err = net.FileConn(f)
	return ours, m.passFile(os.NewFile(uintptr(fds[1]), "host")), err
}

func (m *machine) closeSockets() {
	for _, conn := range []net.Conn{m.port, m.link} {
		if conn != nil {
			conn.Close()
		}
	}
}

// kill kills QEMU, and waits until it has exited.
func (m *machine) kill() {
	_ = m.cmd.Process.Kill() // it may have exited
	<-m.exited
	m.closeSockets()
}
