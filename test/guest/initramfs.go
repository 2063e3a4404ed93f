package guest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"

	"tattle/internal/run/microvm/initramfs"
)

// An Initramfs is a guest's file system. The zero value is empty.
type Initramfs struct {
	archive bytes.Buffer
	writer  *initramfs.Writer
}

// Add adds an executable file at an absolute path, and its parent directories.
func (fs *Initramfs) Add(name string, content []byte) {
	if fs.writer == nil {
		fs.writer = initramfs.NewWriter(&fs.archive)
	}
	fs.writer.Add(name, content)
}

// Bytes finishes the archive, which must hold a file, and returns it.
func (fs *Initramfs) Bytes() []byte {
	_ = fs.writer.Close() // writes to a Buffer cannot fail
	return fs.archive.Bytes()
}

// AddGo runs a go command that builds one program, such as "build PACKAGE" or
// "test -c PACKAGE", for an architecture, and adds the result.
func (fs *Initramfs) AddGo(name, arch, verb string, args ...string) error {
	dir, err := os.MkdirTemp("", "guest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command("go", append([]string{verb, "-o", dir + "/program", "-ldflags=-w"}, args...)...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
	if _, err := output(cmd); err != nil {
		return err
	}
	return fs.copy(name, dir+"/program")
}

var library = regexp.MustCompile(`(/\S+) \(0x`)

// AddInstalled adds one of this machine's own programs, with its shared libraries.
func (fs *Initramfs) AddInstalled(program string) error {
	file, err := exec.LookPath(program)
	if err != nil {
		return err
	}
	libraries, err := output(exec.Command("ldd", file))
	if err != nil {
		return err
	}
	for _, found := range library.FindAllStringSubmatch(string(libraries), -1) {
		if err := fs.copy(found[1], found[1]); err != nil {
			return err
		}
	}
	return fs.copy("/bin/"+program, file)
}

func (fs *Initramfs) copy(name, from string) error {
	content, err := os.ReadFile(from)
	if err == nil {
		fs.Add(name, content)
	}
	return err
}
