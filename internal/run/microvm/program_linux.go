package microvm

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/config"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/realpath"
)

// addProgram makes a host program available in the guest, with its installation directory and
// the links that lead to it. If script is set, it does the same for the program's interpreter.
// A missing program is no error here, because a set-up command may install it.
func (l *layout) addProgram(name string, script bool) {
	found, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return
	}
	found = l.expand(found)
	actual := realpath.Resolve(found)
	// Try the unresolved path too: a virtual environment's python is a link that leads out of it.
	for _, path := range []string{found, actual} {
		if dir := l.installDir(realpath.Resolve(filepath.Dir(path)), path == actual); dir != "" && !l.isShared(dir) {
			l.addShare(channel.Share{Path: dir, Mode: config.ReadOnly}, source{dir, true})
		}
	}
	if !l.isShared(actual) && !slices.Contains(l.Copied, actual) {
		l.Copied = append(l.Copied, actual)
	}
	for link := found; l.Links[link] == ""; {
		if dir := realpath.Resolve(filepath.Dir(link)); dir != filepath.Dir(link) {
			l.Links[filepath.Dir(link)], link = dir, filepath.Join(dir, filepath.Base(link))
		}
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		if l.Links[link] = target; !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		link = target
	}
	if script {
		l.addProgram(interpreter(actual), false)
	}
}

// installDir returns the directory that a program in dir was installed with, or "". actual is
// false if the program is a symbolic link, which counts only in a virtual environment. The home
// and its direct children, such as ~/.local, are not returned as a prefix, because they hold more
// than one installation.
func (l *layout) installDir(dir string, actual bool) string {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	prefix := filepath.Dir(dir)
	if above, _, ok := strings.Cut(dir+"/", "/node_modules/"); ok && actual {
		return above + "/node_modules"
	}
	switch {
	case filepath.Base(dir) != "bin" || glob.Within(l.User.Home, prefix):
	case exists(prefix + "/pyvenv.cfg"), actual && exists(prefix+"/lib") && filepath.Dir(prefix) != l.User.Home:
		return prefix
	}
	return ""
}

// interpreter returns the program that a script's first line names, or "".
func interpreter(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && filepath.Base(word) != "env" && word[0] != '-' && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}
