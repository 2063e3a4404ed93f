package shim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/regularfile"
)

// Shells lists the shells that InitLine and StartupFiles know.
var Shells = []string{"bash", "zsh", "fish"}

// InitLine returns a line of shell code that puts d first on PATH, and does nothing if it is first
// already. Bash and zsh get POSIX syntax, because sh reads ~/.profile too.
func (d Dir) InitLine(shell string) string {
	if shell == "fish" {
		dir := "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(string(d)) + "'"
		return fmt.Sprintf(`test "$PATH[1]" = %s; or set -gx PATH %[1]s $PATH`, dir)
	}
	dir := "'" + strings.ReplaceAll(string(d), `'`, `'\''`) + "'"
	return fmt.Sprintf(`[ "${PATH%%%%:*}" = %s ] || export PATH=%[1]s"${PATH:+:$PATH}"`, dir)
}

// StartupFiles returns the files that need the InitLine: the one that the shell reads in a
// terminal, and then its login profile, if that is another.
func StartupFiles(shell string) []string {
	home := os.Getenv("HOME")
	switch shell {
	case "fish":
		return []string{filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "fish/config.fish")}
	case "zsh":
		dir := cmp.Or(os.Getenv("ZDOTDIR"), home)
		return []string{filepath.Join(dir, ".zshrc"), filepath.Join(dir, ".zprofile")}
	}
	profile := ".profile" // Bash reads only the first that exists
	for _, name := range []string{".bash_login", ".bash_profile"} {
		if _, err := os.Stat(filepath.Join(home, name)); err == nil {
			profile = name
		}
	}
	return []string{filepath.Join(home, ".bashrc"), filepath.Join(home, profile)}
}

// IsIn reports whether a start-up file has d's InitLine, or runs shell-init.
func (d Dir) IsIn(file string) bool {
	return slices.ContainsFunc(linesOf(file), func(line string) bool {
		line = strings.TrimSpace(line)
		return !strings.HasPrefix(line, "#") && (strings.Contains(line, "tattle shell-init") || line == d.InitLine("bash") || line == d.InitLine("fish"))
	})
}

func linesOf(file string) []string {
	text, _ := regularfile.ReadHead(file, 0, 1<<20) // most of the files do not exist
	return strings.Split(string(text), "\n")
}

// An Alias is an alias that starts a command without a search of PATH, and so bypasses its shim.
type Alias struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// Aliases returns the aliases that bypass the shim of a command. It reads the usual start-up files
// of each shell, because a process cannot ask its parent for its aliases.
func Aliases(command string) (found []Alias) {
	files := []string{filepath.Join(os.Getenv("HOME"), ".bash_aliases")}
	for _, shell := range Shells {
		files = append(files, StartupFiles(shell)...)
	}
	for _, file := range files {
		for i, line := range linesOf(file) {
			if name := bypassingAlias(line, command); name != "" {
				found = append(found, Alias{name, file, i + 1})
			}
		}
	}
	return found
}

var aliasLine = lazyregexp.New(`^\s*(?:alias|abbr)(?:\s+-\S*)*\s+([^\s=]+)[=\s](.*)`)

// bypassingAlias returns the name of the alias that line defines, if that bypasses the shim of
// command: it runs the command by a path, or has the command's name and runs something else.
func bypassingAlias(line, command string) string {
	match := aliasLine().FindStringSubmatch(line)
	if match == nil {
		return ""
	}
	value, _, _ := strings.Cut(match[2], " #")
	words := strings.Fields(strings.NewReplacer(`"`, "", `'`, "", `\`, "", ";", " ").Replace(value))
	words = slices.DeleteFunc(words, func(word string) bool { return strings.Contains(word, "=") })
	if len(words) == 0 || slices.Contains(words, command) || filepath.Base(words[0]) == "tattle" || strings.Contains(words[0], dirName) {
		return ""
	}
	if match[1] == command || filepath.Base(words[0]) == command {
		return match[1]
	}
	return ""
}
