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
	"tattle/internal/policy"
	"tattle/internal/run/microvm/channel"
)

// addProgram shows the guest a program's installation, and with script, its
// interpreter's. One that is missing is left for the guest to miss: a set-up
// command may yet install it.
func (l *layout) addProgram(name string, script bool) {
	found, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return
	}
	found = l.expand(found)
	actual := resolved(found)
	// A virtual environment is known by where its link to Python lies.
	for _, path := range []string{found, actual} {
		if dir := l.installation(resolved(filepath.Dir(path)), path == actual); dir != "" && !l.shows(dir) {
			l.share(channel.Share{Path: dir, Mode: config.ReadOnly}, source{dir, true})
		}
	}
	if !l.shows(actual) && !slices.Contains(l.Carried, actual) {
		l.Carried = append(l.Carried, actual)
	}
	for link := found; l.Links[link] == ""; {
		if dir := resolved(filepath.Dir(link)); dir != filepath.Dir(link) {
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

// installation returns the folder that a program in dir was installed with, or "".
// A link, which is not the actual file, counts only in a virtual environment.
// The home, and folders straight below it such as ~/.local, hold more than that.
func (l *layout) installation(dir string, actual bool) string {
	has := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	prefix := filepath.Dir(dir)
	if above, _, ok := strings.Cut(dir+"/", "/node_modules/"); ok && actual {
		return above + "/node_modules"
	}
	switch {
	case filepath.Base(dir) != "bin" || policy.Within(l.User.Home, prefix):
	case has(prefix + "/pyvenv.cfg"), actual && has(prefix+"/lib") && filepath.Dir(prefix) != l.User.Home:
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
