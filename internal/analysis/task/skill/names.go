package skill

import (
	"path"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"

	"tattle/internal/config"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/shell"
)

// names knows what the words of one skill stand for.
type names struct {
	files     map[string]string // each of its files, by its path and by its name if that is unique
	programs  []string          // that its shell blocks run
	spans     []string          // the first words of its code spans
	libraries []string          // that its other blocks import
}

var (
	imports  = lazyregexp.New(`(?m)^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +(\w+)[\w.]*(?: +as +\w+)? *(?:#.*)?$)|(?:\brequire\(|^import .* from )["']([\w@][\w/-]*)["']`)
	toolName = lazyregexp.New(`^[A-Za-z][\w+-]*$`)
	fileName = lazyregexp.New(`^[\w./~-]*\w\.\w+$`)
)

func collectNames(document ast.Node, source []byte, files []string) *names {
	n := &names{files: map[string]string{}}
	for _, file := range files {
		if _, twice := n.files[path.Base(file)]; twice {
			n.files[path.Base(file)] = ""
		} else {
			n.files[path.Base(file)] = file
		}
	}
	for _, file := range files {
		n.files[file] = file
	}
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if span, ok := node.(*ast.CodeSpan); ok && entering {
			if word, _, _ := strings.Cut(spanText(span, source), " "); toolName().MatchString(word) {
				n.spans = appendNew(n.spans, word)
			}
		}
		if block, ok := node.(*ast.FencedCodeBlock); ok && entering {
			code := string(block.Lines().Value(source))
			n.libraries = appendNew(n.libraries, imported(code)...)
			if listed("shell-blocks", strings.ToLower(string(block.Language(source)))) {
				for _, line := range shellLines(code) {
					for _, command := range shell.Commands(line.code) {
						if toolName().MatchString(command.Name()) {
							n.programs = appendNew(n.programs, command.Name())
						}
					}
				}
			}
		}
		return ast.WalkContinue, nil
	})
	return n
}

func imported(code string) (libraries []string) {
	for _, match := range imports().FindAllStringSubmatch(code, maxEntries) {
		if name := match[1] + match[2] + match[3]; !listed("standard", name) {
			libraries = append(libraries, name)
		}
	}
	return libraries
}

// file returns the skill's own file that word names, from wherever the skill
// supposes that it is installed, or "".
func (n *names) file(word string) string {
	for rest, more := word, len(word) < maxSentence; more; _, rest, more = strings.Cut(rest, "/") {
		if file := n.files[rest]; file != "" && !strings.EqualFold(file, "SKILL.md") && !strings.Contains(file, " or ") {
			return file
		}
	}
	return ""
}

func isScript(file string) bool {
	ext := strings.ToLower(path.Ext(file))
	return listed("scripts", ext) || ext == "" && strings.HasPrefix(file, "scripts/")
}

// deed returns what it is to do the thing that a sentence names, or "", and whether
// a verb before it says to. A ban keeps a command's options, as in sed -i.
func (n *names) deed(name, before, after string, forbidden bool) (deed string, verb bool) {
	cue, at := "", -1
	for _, c := range []string{"run", "use", "read", "write"} {
		if i := last(c, before); i > at {
			cue, at = c, i
		}
	}
	file, lower := n.file(name), strings.ToLower(name)
	switch {
	case cue == "write" && fileName().MatchString(name):
		if forbidden {
			return "write " + name, true
		}
		return "", false
	case file != "" && isScript(file) && (cue != "read" || !forbidden && strings.HasPrefix(strings.ToLower(before[at:]), "check")):
		return "run " + file, cue != ""
	case file != "" && (cue == "read" || listed("documents", strings.ToLower(path.Ext(file)))):
		return "read " + file, cue == "read"
	case file != "":
		return "", false
	case listed("libraries", lower):
		return "use " + lower, cue == "use"
	case slices.Contains(n.libraries, name):
		return "use " + name, cue == "use"
	}
	commands := shell.Commands(placeholder().ReplaceAllString(name, "X"))
	if len(commands) == 0 {
		return "", false
	}
	deed, known := n.command(commands[0].Argv, forbidden)
	switch nearby := before[max(len(before)-16, 0):] + " " + after[:min(len(after), 16)]; {
	case deed == "":
	case known, cue == "run" && last("run", before) > strings.LastIndex(before, mark) && len(before)-at < 24, forbidden && cue == "use":
		return deed, cue == "run" || cue == "use"
	case cue == "use" && has("tool", nearby) && toolName().MatchString(name):
		return "use " + name, true
	}
	return "", false
}

var (
	placeholder = lazyregexp.New(`<[\w .|/-]*\w>|\[[\w .|/-]+\]`)
	argument    = lazyregexp.New(`^(--?[a-zA-Z].*|[A-Z]+)$`) // an option or a placeholder
	subcommand  = lazyregexp.New(`^[a-z][a-z-]*$`)
)

// command returns the deed of running argv, and whether that is surely a command.
func (n *names) command(argv []string, withOptions bool) (deed string, known bool) {
	if argv = shell.Unwrap(argv); len(argv) == 0 {
		return "", false
	}
	if listed("launchers", path.Base(argv[0])) && len(argv) > 1 {
		for i, arg := range argv[1:min(len(argv), 4)] {
			if file := n.file(arg); isScript(file) {
				return "run " + file, true
			} else if argv[i] == "-m" && toolName().MatchString(strings.ReplaceAll(arg, ".", "")) {
				return "run " + arg, true
			}
		}
		if !withOptions {
			return "", false // a script that the reader is to write
		}
	}
	if file := n.file(argv[0]); isScript(file) {
		return "run " + file, true
	}
	if !toolName().MatchString(argv[0]) || !withOptions && listed("incidental", argv[0]) {
		return "", false
	}
	words := argv[:1:1]
	for i, arg := range argv[1:] {
		if i == 0 && listed("subcommands", argv[0]) && subcommand().MatchString(arg) && arg != "or" ||
			withOptions && len(arg) > 1 && arg[0] == '-' && !strings.ContainsAny(arg, " \t\n") {
			words = append(words, arg)
		}
	}
	if !withOptions && len(words) > 1 && words[1] == "install" {
		return "", false // it may be there already
	}
	return "run " + strings.Join(words, " "), listed("programs", argv[0]) || listed("subcommands", argv[0]) || slices.Contains(n.programs, argv[0]) ||
		argv[0] == strings.ToLower(argv[0]) && slices.ContainsFunc(argv[1:], argument().MatchString)
}

// A line of a code block comes with the comments that belong to it.
type line struct{ code, comment, deed string }

func shellLines(code string) (lines []line) {
	prompted := strings.HasPrefix(strings.TrimSpace(code), "$ ")
	comment, heredoc := "", false
	for text := range strings.Lines(placeholder().ReplaceAllString(strings.ReplaceAll(code, "\\\n", " "), "X")) {
		text, isCommand := strings.CutPrefix(strings.TrimSpace(text), "$ ")
		switch code, trailing, _ := strings.Cut(" "+text, " #"); {
		case heredoc || prompted && !isCommand:
		case strings.TrimSpace(code) == "":
			comment = strings.TrimSpace(trailing)
		default:
			lines = append(lines, line{code: code, comment: strings.TrimSpace(trailing + " " + comment)})
			heredoc = strings.Contains(code, "<<") // what follows is not shell
		}
	}
	return lines
}

// deedsOfBlock lists the commands that a block runs, or the libraries that it imports.
func (n *names) deedsOfBlock(block *ast.FencedCodeBlock, source []byte) (deeds []line) {
	code, language := string(block.Lines().Value(source)), strings.ToLower(string(block.Language(source)))
	for _, library := range imported(code) {
		if file := n.file(library + ".py"); file != "" {
			deeds = append(deeds, line{deed: "run " + file})
		} else if library != "scripts" {
			deeds = append(deeds, line{deed: "use " + library})
		}
	}
	if language != "" && !listed("shell-blocks", language) {
		return deeds
	}
	for _, l := range shellLines(code) {
		for _, command := range shell.Commands(l.code) {
			if deed, known := n.command(command.Argv, false); known {
				deeds = append(deeds, line{deed: deed, comment: l.comment})
			}
		}
	}
	return deeds
}

var (
	urlHost      = lazyregexp.New(`(?i)\b(?:https?|wss?|ftp)://([a-z0-9][a-z0-9.-]*[a-z0-9])`)
	absolutePath = lazyregexp.New("(?:^|[\\s`\"'(=])(~?(?:/[\\w.-]*\\w){2,})")
)

// related lists the programs, paths and hosts that the text mentions.
func (n *names) related(text string) (r config.Related) {
	r.Commands = appendNew(slices.Clone(n.programs), n.spans...)
	for _, match := range urlHost().FindAllStringSubmatch(text, -1) {
		r.Hosts = appendNew(r.Hosts, config.Host(strings.ToLower(match[1])))
	}
	for _, match := range absolutePath().FindAllStringSubmatch(text, -1) {
		r.Files = appendNew(r.Files, config.Path(match[1]))
	}
	return r
}
