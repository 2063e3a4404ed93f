package microvm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/guest"
	"tattle/internal/run/microvm/kernel"
)

const kvmDevice = "/dev/kvm"

// A machine is one QEMU process. All that it needs it inherits as descriptors, so
// there is nothing to clean up, and no path to quote.
type machine struct {
	port, link net.Conn // link is nil without a network
	console    tail     // with QEMU's own complaints

	cmd   *exec.Cmd
	ended chan struct{}
}

func findQEMU() (string, error) {
	path, err := exec.LookPath(qemuProgram)
	if err != nil {
		return "", errors.New(qemuProgram + " is not installed: the package " + qemuPackage + " has it")
	}
	return path, nil
}

// probeKVM says why QEMU could not open KVM, without opening it. Root lends the
// stand-in the device's group.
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

func boot(v config.VM, l *layout, notice func(string)) (_ *machine, err error) {
	path, err := findQEMU()
	if err != nil {
		return nil, err
	}
	k, err := findKernel(v, l.expand)
	if err != nil {
		return nil, err
	}
	m := &machine{ended: make(chan struct{})}
	m.cmd = exec.Command(path, "-machine", board, "-cpu", "max",
		"-smp", strconv.Itoa(v.CPUs), "-m", strconv.Itoa(int(v.Memory>>20)),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
		"-global", "virtio-mmio.force-legacy=false", "-device", "virtio-serial-device,max_ports=2",
		"-append", boardArguments()+" quiet panic=-1 cryptomgr.notests rdinit="+channel.Program+" -- "+guest.Init.Args()[0])
	m.cmd.Dir, m.cmd.Env, m.cmd.Stdout, m.cmd.Stderr = "/", []string{}, &m.console, &m.console
	m.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	defer func() {
		for _, f := range m.cmd.ExtraFiles {
			f.Close()
		}
		if err != nil {
			m.hangUp()
		}
	}()
	if err := m.accelerate(v.Accel, notice); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.addKernel(k, l), m.addStorage(l), m.addPorts(l.Network)); err != nil {
		return nil, err
	}
	started := make(chan error)
	go func() {
		defer close(m.ended)
		runtime.LockOSThread() // Pdeathsig goes by the thread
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

func (m *machine) add(args ...string) { m.cmd.Args = append(m.cmd.Args, args...) }

// pass returns the number by which QEMU will know f.
func (m *machine) pass(f *os.File) string {
	m.cmd.ExtraFiles = append(m.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(m.cmd.ExtraFiles))
}

const emulated = "the guest's processor is emulated, which is slow: "

func (m *machine) accelerate(accel string, notice func(string)) error {
	var groups []uint32
	err := errors.New("vm.accel is tcg")
	if accel != tcg {
		groups, err = probeKVM()
	}
	switch {
	case err == nil:
		m.add("-accel", kvm)
	case accel == kvm:
		return fmt.Errorf("vm.accel is kvm, but %w", err)
	default:
		notice(emulated + err.Error())
	}
	if accel != kvm {
		m.add("-accel", tcg) // QEMU takes the first that works
	}
	if os.Geteuid() == 0 {
		m.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: standIn, Gid: standIn, Groups: groups}
	}
	return nil
}

// fellBack reports whether QEMU tried KVM and did without.
func (m *machine) fellBack() bool { return strings.Contains(m.console.String(), "falling back to tcg") }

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
		m.add(option, "/proc/self/fd/"+m.pass(f))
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
		// It is QEMU that keeps a share read-only, whatever the guest becomes.
		tag, readOnly := channel.Tag(i), "on"
		if s.Mode == config.ReadWrite {
			readOnly = "off"
		}
		m.add("-fsdev", "local,security_model=none,multidevs=remap,id="+tag+",readonly="+readOnly+",path=/proc/self/fd/"+m.pass(dir)+"/.",
			"-device", "virtio-9p-device,fsdev="+tag+",mount_tag="+tag)
	}
	if !l.Disk {
		return nil
	}
	disk, err := os.Open(l.disk)
	if err != nil {
		return err
	}
	m.add("-add-fd", "set=1,fd="+m.pass(disk), "-drive", "id=root,if=none,format=raw,readonly=on,file.locking=off,file.filename=/dev/fdset/1",
		"-device", "virtio-blk-device,drive=root")
	return nil
}

func (m *machine) addPorts(network bool) (err error) {
	var fd string
	if m.port, fd, err = m.socket(); err != nil {
		return err
	}
	m.add("-chardev", "socket,id=port,fd="+fd, "-device", "virtserialport,nr=1,chardev=port")
	if network {
		m.link, fd, err = m.socket()
		m.add("-netdev", "socket,id=card,fd="+fd, "-device", "virtio-net-device,netdev=card")
	}
	return err
}

func (m *machine) socket() (ours net.Conn, theirs string, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, "", err
	}
	f := os.NewFile(uintptr(fds[0]), "guest")
	defer f.Close()
	ours, err = net.FileConn(f)
	return ours, m.pass(os.NewFile(uintptr(fds[1]), "host")), err
}

func (m *machine) hangUp() {
	for _, conn := range []net.Conn{m.port, m.link} {
		if conn != nil {
			conn.Close()
		}
	}
}

// switchOff returns once QEMU has gone.
func (m *machine) switchOff() {
	_ = m.cmd.Process.Kill() // it may have exited
	<-m.ended
	m.hangUp()
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-size):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(string(t.text), "\r", "")
}

// lastWords returns the lines that best explain an end: those up to a kernel's
// panic, and not the registers that follow it.
func (t *tail) lastWords() string {
	const most = 8
	lines := strings.Split(strings.TrimSpace(t.String()), "\n")
	for i, line := range lines {
		if strings.Contains(line, "Kernel panic") {
			lines = lines[:i+1]
			break
		}
	}
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}
