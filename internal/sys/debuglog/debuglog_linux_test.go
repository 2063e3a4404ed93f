package debuglog_test

import (
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

var child = reexec.Register("child", func([]string) error {
	slog.Debug("hello")
	return nil
})

// parent starts child as a launcher starts a recorder: in another directory, and
// with none of sudo's variables.
var parent = reexec.Register("parent", func([]string) error {
	slog.Debug("hello")
	cmd := child.Command()
	cmd.Dir, cmd.Env, cmd.Stderr = "/", debuglog.Env(), os.Stderr
	return cmd.Run()
})

// run runs a helper in dir, with only env, and returns what it printed.
func run(t *testing.T, helper reexec.Helper, dir string, env ...string) string {
	t.Helper()
	cmd := helper.Command()
	cmd.Dir, cmd.Env = dir, append([]string{}, env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s with %q: got %v, want success; output:\n%s", helper, env, err, output)
	}
	return string(output)
}

var helloLine = regexp.MustCompile(`(?m)^time=\S+ level=DEBUG msg=hello role=(\S+) pid=\d+$`)

// checkRoles checks which processes said hello in a log.
func checkRoles(t *testing.T, what, text string, want ...string) {
	t.Helper()
	var got []string
	for _, match := range helloLine.FindAllStringSubmatch(text, -1) {
		got = append(got, match[1])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("roles in %s mismatch (-want +got):\n%s\ntext:\n%s", what, diff, text)
	}
}

func checkEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil {
		t.Errorf("working directory: got %v, %v, want no file", entries, err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestOff(t *testing.T) {
	for name, env := range map[string][]string{
		"unset": nil, "empty": {"TATTLE_DEBUG="}, "zero": {"TATTLE_DEBUG=0"}, "false": {"TATTLE_DEBUG=false"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if got := run(t, parent, dir, env...); got != "" {
				t.Errorf("output: got %q, want none", got)
			}
			checkEmpty(t, dir)
		})
	}
}

func TestStandardError(t *testing.T) {
	dir := t.TempDir()
	checkRoles(t, "standard error", run(t, parent, dir, "TATTLE_DEBUG=1"), "parent", "child")
	checkEmpty(t, dir)
}

func TestRelativeFileIsSharedAndAppended(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		if got := run(t, parent, dir, "TATTLE_DEBUG=debug.log"); got != "" {
			t.Errorf("output: got %q, want none", got)
		}
	}
	name := filepath.Join(dir, "debug.log")
	checkRoles(t, name, read(t, name), "parent", "child", "parent", "child")
	if info, _ := os.Stat(name); info.Mode() != 0o600 {
		t.Errorf("mode: got %v, want -rw-------", info.Mode())
	}
}

func TestUnusableFileGivesOneLine(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("target", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, file, want string }{
		{"missing directory", "absent/debug.log", "no such file or directory"},
		{"directory", ".", "is a directory"},
		{"FIFO with no reader", "fifo", "no such device or address"},
		{"symbolic link", "link", "it is a symbolic link; name the file itself, or 1 for standard error"},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := fmt.Sprintf("tattle: TATTLE_DEBUG: cannot open %q, so there is no debug log: %s\n", c.file, c.want)
			if got := run(t, parent, dir, "TATTLE_DEBUG="+c.file); got != want {
				t.Errorf("output: got %q, want %q", got, want)
			}
		})
	}
}

func TestClosedStandardErrorIsHarmless(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	cmd := child.Command()
	cmd.Env, cmd.Stderr = []string{"TATTLE_DEBUG=1"}, w
	if err := cmd.Run(); err != nil {
		t.Errorf("logging to a pipe with no reader: got %v, want success", err)
	}
}

var libraryUser = reexec.Register("library-user", func([]string) error {
	log.Print("from a library")
	return nil
})

func TestPackageLogIsNotCaptured(t *testing.T) {
	dir := t.TempDir()
	if got := run(t, libraryUser, dir, "TATTLE_DEBUG=debug.log"); !strings.Contains(got, "from a library") {
		t.Errorf("standard error: got %q, want the library's message", got)
	}
	if got := read(t, filepath.Join(dir, "debug.log")); strings.Contains(got, "from a library") {
		t.Errorf("log: got %q, want it without the library's message", got)
	}
}

// launcher runs a command through the gate. It prints the held process's open files,
// and the command prints its own and its environment.
var launcher = reexec.Register("launcher", func([]string) error {
	held, err := execgate.Start(func(cmd *exec.Cmd) { cmd.Stdout = os.Stdout })
	if err != nil {
		return err
	}
	fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", held.PID()))
	for _, fd := range fds {
		fmt.Println(os.Readlink(fd))
	}
	command := execgate.ExecSpec{Path: "/bin/sh", Argv: []string{"sh", "-c", "ls -l /proc/$$/fd; env"}, Env: os.Environ()}
	if err := held.Release(command); err != nil {
		return err
	}
	return held.Cmd.Wait()
})

func TestCommandInheritsNothing(t *testing.T) {
	dir := t.TempDir()
	got := run(t, launcher, dir, "TATTLE_DEBUG=debug.log", "OTHER=kept")
	if strings.Contains(got, "debug.log") || strings.Contains(got, "TATTLE_DEBUG") || !strings.Contains(got, "OTHER=kept") {
		t.Errorf("the command's files and environment: got\n%s\nwant OTHER, and neither the log nor its variable", got)
	}
	if got := read(t, filepath.Join(dir, "debug.log")); !strings.Contains(got, "role=gate") {
		t.Errorf("log: got %q, want a line from the gate", got)
	}
}

// fileUser logs to its descriptor 3, and runs a command that lists its own descriptors.
var fileUser = reexec.Register("file-user", func([]string) error {
	debuglog.StartFile("renamed", os.NewFile(3, "log"))
	slog.Debug("hello")
	cmd := exec.Command("/bin/sh", "-c", "ls -l /proc/$$/fd")
	cmd.Stdout = os.Stdout
	return cmd.Run()
})

func TestStartFile(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "debug.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := fileUser.Command()
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{file}
	if got, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(got), "debug.log") {
		t.Errorf("the command's files: got %s, %v, want them without the log", got, err)
	}
	checkRoles(t, file.Name(), read(t, file.Name()), "renamed")
}

// starter stands for the process that sudo starts. It has its socket as descriptor 3.
var starter = reexec.Register("starter", func([]string) error {
	socket, err := net.FileConn(os.NewFile(3, "socket"))
	if err != nil {
		return err
	}
	pipe, err := debuglog.SendPipe(socket.(*net.UnixConn))
	if err != nil {
		return err
	}
	cmd := child.Command()
	cmd.Env, cmd.Stderr = debuglog.Env(), pipe
	return cmd.Run()
})

func TestPipe(t *testing.T) {
	name := filepath.Join(t.TempDir(), "debug.log")
	t.Setenv("SUDO_UID", "")
	t.Setenv("TATTLE_DEBUG", name)
	debuglog.Stop()
	debuglog.Start("test")
	defer debuglog.Stop()

	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
	defer ours.Close()
	defer theirs.Close()
	cmd := starter.Command()
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{theirs}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("starter: got %v, want success; output:\n%s", err, output)
	}
	socket, err := net.FileConn(ours)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if err := debuglog.ReceivePipe(socket.(*net.UnixConn)); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(10 * time.Second); !helloLine.MatchString(read(t, name)) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	checkRoles(t, name, read(t, name), "child")
}
