// Package kernel finds a Linux kernel to boot, and the modules that it needs.
package kernel

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// installHint says where to get a suitable kernel.
const installHint = "install linux-image-" + runtime.GOARCH + " (Debian), linux-image-generic (Ubuntu), kernel (Fedora) or linux (Arch), or name one in vm.kernel"

// A Kernel is a boot image and its modules.
type Kernel struct {
	Image   string
	Modules string // "" if none were found
}

// Open checks that image is a readable kernel image. If modules is "", it looks for the
// kernel's modules directory.
func Open(image, modules string) (Kernel, error) {
	f, err := os.Open(image)
	if errors.Is(err, os.ErrPermission) {
		return Kernel{}, fmt.Errorf("only root can read %s: `sudo chmod a+r` it, or name a copy in vm.kernel", image)
	} else if err != nil {
		return Kernel{}, fmt.Errorf("open the kernel: %w", err)
	}
	defer f.Close()
	head := make([]byte, 64<<10)
	n, _ := f.Read(head)
	if n < 1024 {
		return Kernel{}, fmt.Errorf("%s is not a kernel's image", image)
	}
	if modules != "" {
		_, err := os.ReadDir(modules)
		return Kernel{image, modules}, err
	}
	if resolved, err := filepath.EvalSymlinks(image); err == nil {
		image = resolved
	}
	dir := filepath.Dir(image)
	_, named, _ := strings.Cut(filepath.Base(image), "-")
	candidates := []string{dir}
	if version := cmp.Or(release(head[:n]), named); version != "" {
		for _, lib := range []string{dir + "/../lib", dir + "/../usr/lib", "/lib", "/usr/lib"} {
			candidates = append(candidates, filepath.Join(lib, "modules", version))
		}
	}
	for _, candidate := range candidates {
		if _, err := os.Stat(filepath.Join(candidate, builtinList)); err == nil {
			return Kernel{image, candidate}, nil
		}
	}
	return Kernel{Image: image}, nil
}

// release reads the version from an x86 boot header, or returns "".
func release(head []byte) string {
	const magic, pointer, base = 0x202, 0x20e, 0x200
	if len(head) < pointer+2 || string(head[magic:magic+4]) != "HdrS" {
		return ""
	}
	text := head[min(base+int(binary.LittleEndian.Uint16(head[pointer:])), len(head)):]
	return string(releaseWord().Find(text))
}

var (
	releaseWord = lazyregexp.New(`^\d[\w.+~-]*`)
	number      = lazyregexp.New(`\d+`)
)

// Newest returns the newest kernel installed below root that has the wanted modules.
func Newest(root string, wanted []string) (Kernel, error) {
	var images []string
	for _, pattern := range []string{"boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // the pattern is valid
		images = append(images, found...)
	}
	// With each number padded to ten digits, versions sort as text.
	padded := func(image string) string {
		version := number().ReplaceAllStringFunc(image[len(root):], func(digits string) string { return fmt.Sprintf("%010s", digits) })
		return strings.TrimLeftFunc(version, func(r rune) bool { return r != '0' })
	}
	slices.SortFunc(images, func(a, b string) int { return strings.Compare(padded(b), padded(a)) })
	var firstErr error
	for _, image := range images {
		k, err := Open(image, "")
		if err == nil {
			_, err = k.locate(wanted)
		}
		if err == nil && k.Modules == "" {
			err = fmt.Errorf("the modules of %s are not installed: %s", image, installHint)
		}
		if err == nil {
			return k, nil
		}
		slog.Debug("kernel skipped", "image", image, "error", err)
		firstErr = cmp.Or(firstErr, err)
	}
	return Kernel{}, cmp.Or(firstErr, errors.New("no kernel is installed: "+installHint))
}
