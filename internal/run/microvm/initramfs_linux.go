package microvm

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/initramfs"
	"tattle/internal/run/microvm/kernel"
)

const self = "/proc/self/exe"

// baseModules are those that every guest needs.
var baseModules = []string{"virtio_mmio", "virtio_console", "9pnet_virtio", "9p", "overlay"}

func findKernel(v config.VM, expand func(string) string) (kernel.Kernel, error) {
	if v.Kernel == "" {
		return kernel.Newest("/", baseModules)
	}
	if v.Modules != "" {
		v.Modules = expand(v.Modules)
	}
	k, err := kernel.Open(expand(v.Kernel), v.Modules)
	return k, cmp.Or(err, k.CheckModules(baseModules))
}

// writeInitramfs packs tattle itself, the modules and the programs in l.Copied.
func writeInitramfs(to io.Writer, k kernel.Kernel, l *layout) error {
	needed, optional := slices.Clone(baseModules), []string(nil)
	if l.Network {
		needed = append(needed, "virtio_net")
	}
	if l.Disk {
		needed = append(needed, "virtio_blk")
		optional = []string{"crc32c_generic", "ext4", "squashfs"} // ext4 needs crc32c, but does not list it as a dependency
	}
	modules, err := k.Load(needed, optional)
	if err != nil {
		return err
	}
	files, err := sharedLibraries()
	if err != nil {
		return err
	}
	if _, rootIsDir := l.sources["/"]; len(files) > 0 && (rootIsDir || l.Disk) {
		return errors.New("this tattle is linked to the system's C library, which another root lacks: build it with CGO_ENABLED=0")
	}
	files[channel.Program] = self
	for _, path := range l.Copied {
		files[channel.CopiedDir+path] = path
	}
	buffer := bufio.NewWriterSize(to, 1<<20)
	archive := initramfs.NewWriter(buffer)
	for i, m := range modules {
		archive.Add(fmt.Sprintf("%s/%03d-%s", channel.ModulesDir, i, m.Name), m.Image)
	}
	for name, from := range files {
		if err := archive.Copy(name, from); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), buffer.Flush())
}

// sharedLibraries maps each library that this program needs, and its loader, to itself. It is
// empty for a static build.
func sharedLibraries() (map[string]string, error) {
	program, err := elf.Open(self)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	files := map[string]string{}
	for _, header := range program.Progs {
		if header.Type != elf.PT_INTERP {
			continue
		}
		name, err := io.ReadAll(header.Open())
		mapped, mapErr := os.ReadFile("/proc/self/maps")
		if err := cmp.Or(err, mapErr); err != nil {
			return nil, err
		}
		for _, word := range append(strings.Fields(string(mapped)), string(bytes.TrimRight(name, "\x00"))) {
			if word[0] == '/' && strings.Contains(word, ".so") {
				files[word] = word
			}
		}
	}
	return files, nil
}
