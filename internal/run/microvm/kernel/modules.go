package kernel

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const builtinList = "modules.builtin"

// A Module is a decompressed kernel module, as init_module takes it.
type Module struct {
	Name  string
	Image []byte
}

// Load returns the needed modules that are not built in, and those optional ones
// that exist, each after all that it depends on. It reads the modules themselves,
// as a package that was only unpacked has no modules.dep.
func (k Kernel) Load(needed, optional []string) ([]Module, error) {
	files, err := k.locate(needed)
	if err != nil {
		return nil, err
	}
	var modules []Module
	var add func(name string) error
	add = func(name string) error {
		file := files[name]
		if file == "" {
			return nil
		}
		delete(files, name)
		image, depends, err := readModule(file)
		if err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		for _, other := range depends {
			if err := add(moduleName(other)); err != nil {
				return err
			}
		}
		modules = append(modules, Module{name, image})
		return nil
	}
	for _, name := range slices.Concat(needed, optional) {
		if err := add(name); err != nil {
			return nil, err
		}
	}
	return modules, nil
}

// CheckModules returns an error if the kernel lacks one of the needed modules.
func (k Kernel) CheckModules(needed []string) error {
	_, err := k.locate(needed)
	return err
}

// locate maps names to files, or to "" for what is built in. A kernel with no
// modules directory is assumed to have everything built in.
func (k Kernel) locate(needed []string) (map[string]string, error) {
	files := map[string]string{}
	if k.Modules == "" {
		return files, nil
	}
	// A module that cannot be listed is reported as missing below.
	_ = fs.WalkDir(os.DirFS(k.Modules), "kernel", func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(filepath.Base(path), ".ko") {
			files[moduleName(path)] = filepath.Join(k.Modules, path)
		}
		return nil
	})
	builtin, _ := os.ReadFile(filepath.Join(k.Modules, builtinList))
	for path := range strings.FieldsSeq(string(builtin)) {
		files[moduleName(path)] = ""
	}
	for _, name := range needed {
		if _, ok := files[name]; !ok {
			return nil, fmt.Errorf("%s lacks the module %s, as cloud kernels do: %s", k.Image, name, installHint)
		}
	}
	return files, nil
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_")
}

func readModule(file string) (image []byte, depends []string, err error) {
	if image, err = decompress(file); err != nil {
		return nil, nil, err
	}
	object, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, nil, err
	}
	section := object.Section(".modinfo")
	if section == nil {
		return image, nil, nil
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			depends = strings.Split(list, ",")
		}
	}
	return image, depends, err
}

func decompress(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var r io.Reader = bufio.NewReader(f)
	switch filepath.Ext(file) {
	case ".xz":
		r, err = xz.NewReader(r)
	case ".gz":
		r, err = gzip.NewReader(r)
	case ".zst":
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which needs no Close
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
