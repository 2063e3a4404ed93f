package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/output/terminal"
	"tattle/internal/sandbox"
	"tattle/internal/sandbox/effective"
	"tattle/internal/sys/realpath"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newPolicyCommand) }

type policyOptions struct {
	configs         []string
	allow           allowFlags
	json, all, read bool
}

func newPolicyCommand(g *globals) *cobra.Command {
	var o policyOptions
	cmd := &cobra.Command{
		Use:   "policy [flags] [-- CMD]",
		Short: "Show what --enforce allows and refuses",
		Long: `Print the policy that "tattle run --enforce" would apply in this directory, and
where each line came from: the built-in policy, a config file or a flag.

The built-in policy depends on the agent, so name the command after --. Without
one, it is the policy for a script, which may start any agent.`,
		Example: `  tattle policy -- claude
  tattle policy --config team.yaml --allow ~/notes --all
  tattle policy check ~/.gitconfig`,
		Args: argsBeforeDash(0, `name the command after --, as in "tattle policy -- claude", or ask "tattle policy check PATH|HOST"`),
		RunE: func(_ *cobra.Command, argv []string) error {
			return withOutput(func(out output) error { return o.print(g, argv, out) })
		},
	}
	check := &cobra.Command{
		Use:   "check [flags] PATH|HOST [-- CMD]",
		Short: "Say whether an enforced run may use a path or a host",
		Long: `Say whether an enforced run could read and change a path, or reach a host, which
line of the policy decides that, and how to allow it. Symbolic links are
followed. A host may be a name, an address or a URL; its port is 443 unless given.
To leave no doubt which is meant, write ./NAME or NAME:PORT.

Exit status: 0 allowed, 3 refused, 1 failed, 2 wrong usage or a bad config.`,
		Example: `  tattle policy check ~/.claude/settings.json -- claude
  tattle policy check --read ~/.aws/config
  tattle policy check --config team.yaml https://registry.npmjs.org`,
		Args: argsBeforeDash(1, "name one path or host; put ./ before a name that starts with -, and the command after --"),
		RunE: func(_ *cobra.Command, args []string) error {
			return withOutput(func(out output) error { return o.check(g, args[0], args[1:], out) })
		},
	}
	cmd.AddCommand(check)
	for _, c := range []*cobra.Command{cmd, check} {
		addConfigFlag(c, &o.configs)
		o.allow.register(c)
		c.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	}
	cmd.Flags().BoolVar(&o.all, "all", false, "print every entry of the long built-in lists")
	check.Flags().BoolVar(&o.read, "read", false, "exit with 0 if the path may be read, even if it may not be changed")
	return cmd
}

// argsBeforeDash accepts exactly n arguments, and any number after --.
func argsBeforeDash(n int, hint string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash != n && (dash >= 0 || len(args) != n) {
			return errors.New(hint)
		}
		return nil
	}
}

// load returns the policy that an enforced run of argv would get.
func (o *policyOptions) load(g *globals, argv []string, out output) (*effective.Policy, error) {
	c, err := loadValidConfig(o.configs)
	if err != nil {
		return nil, err
	}
	if o.allow.hosts != nil && c.Policy.Hosts.Allow == nil {
		out.notice(everyHostAllowed)
	}
	if err := o.allow.apply(c, out.notice); err != nil {
		return nil, err
	}
	p, err := effective.Expand(c, effective.Options{Roots: policyRoots(), Argv: argv, Env: os.Environ(), Own: effective.Own(g.store, c)})
	if err != nil {
		return nil, usageError(err)
	}
	for _, text := range p.Notices {
		out.notice(text)
	}
	return p, nil
}

func (o *policyOptions) print(g *globals, argv []string, out output) error {
	p, err := o.load(g, argv, out)
	if err != nil {
		return err
	}
	lines := slices.Clone(p.Lines)
	slices.SortStableFunc(lines, func(a, b effective.Line) int {
		return slices.Index(effective.Sections, a.Section) - slices.Index(effective.Sections, b.Section)
	})
	if o.json {
		for i := range lines {
			lines[i].Entry = event.Escape(lines[i].Entry)
		}
		return out.Encode(struct {
			Policy config.Policy    `json:"policy"`
			Lines  []effective.Line `json:"lines"`
		}{p.Policy, lines})
	}
	printPolicy(out.Printer, p.Policy, lines, o.all)
	return nil
}

// sectionMeanings says in a few words what each list of a policy does.
var sectionMeanings = map[string]string{
	"files.write":        "may be changed; all else is read-only",
	"files.write_except": "not covered by a directory of files.write above it",
	"files.allow":        "exceptions: may be read and changed",
	"files.read_only":    "may not be changed",
	"files.take_back":    "a change that would run code is taken back",
	"files.mask":         "read-only, and shown without its secrets",
	"files.deny":         "may not be read or changed",
	"hosts.allow":        "may be reached; no other host may",
	"commands.deny":      "may not be run",
	"trust.sandboxes":    "whether the run may make mount namespaces",
	"trust.sockets":      "daemons that the run may use",
}

// printPolicy prints lines, which are sorted by section. Those of one built-in group share a
// row, which is cut short unless all is set.
func printPolicy(p *terminal.Printer, inForce config.Policy, lines []effective.Line, all bool) {
	const maxSourceWidth = 44
	width, wasCut := 0, false
	for _, line := range lines {
		width = max(width, min(safetext.Width(safetext.Line(line.Source.String())), maxSourceWidth, p.Width/2-4))
	}
	for section := ""; len(lines) > 0; {
		first, entries := lines[0], []string(nil)
		for ; len(lines) > 0 && lines[0].Section == first.Section && lines[0].Source == first.Source; lines = lines[1:] {
			entries = append(entries, showEntry(lines[0].Entry))
		}
		if section != first.Section {
			section = first.Section
			p.Line(terminal.Bold.Of(section), terminal.Dim.Of(strings.TrimRight("  "+sectionMeanings[section], " ")))
		}
		rows, left := fillRows(entries, p.Width-width-4, !all && first.Source.Kind == effective.FromBuiltin)
		source := safetext.Line(first.Source.String())
		if safetext.Width(source) > width {
			p.Line(terminal.Dim.Of("  " + source))
			source = ""
		}
		for _, row := range rows {
			p.Line(terminal.Dim.Of("  "+source+strings.Repeat(" ", width+2-safetext.Width(source))), terminal.Plain.Of(row))
			source = ""
		}
		wasCut = wasCut || left
	}
	p.Line()
	notes := "The sockets of Docker, systemd, D-Bus and tmux are hidden unless trusted, and so are disks."
	if inForce.Hosts.Allow == nil {
		notes = "Every host may be reached. " + notes
	}
	if inForce.Files.Write == nil {
		notes = "Every other path may be changed. " + notes
	}
	if wasCut {
		notes += " --all prints every entry."
	}
	p.Wrap(terminal.Plain.Of(""), terminal.Dim.Of(notes))
}

// showEntry quotes an entry that would not read as one word.
func showEntry(entry string) string {
	if entry == "" {
		return "(nothing)"
	} else if strings.Contains(entry, " ") {
		return `"` + safetext.Line(entry) + `"`
	}
	return safetext.Line(entry)
}

// fillRows puts entries on rows of the given width. If short is set, it stops after one
// row, counts the rest, and reports whether there was any.
func fillRows(entries []string, width int, short bool) (rows []string, cut bool) {
	if short && safetext.Width(strings.Join(entries, "  ")) > width {
		width -= len("  +100 more")
	}
	for i, entry := range entries {
		switch last := len(rows) - 1; {
		case last < 0 && short:
			rows, cut = []string{safetext.Clip(entry, width)}, safetext.Width(entry) > width
		case last >= 0 && safetext.Width(rows[last]+"  "+entry) <= width:
			rows[last] += "  " + entry
		case short:
			return []string{fmt.Sprintf("%s  +%d more", rows[0], len(entries)-i)}, true
		default:
			rows = append(rows, entry)
		}
	}
	return rows, cut
}

// A policyAnswer is the result of `tattle policy check`, for a path or for a host.
type policyAnswer struct {
	Path     string             `json:"path,omitempty"`
	Resolved string             `json:"resolved,omitempty"` // where the path's links lead
	Read     *effective.Verdict `json:"read,omitempty"`
	Write    *effective.Verdict `json:"write,omitempty"`
	Host     string             `json:"host,omitempty"` // with its port
	Connect  *effective.Verdict `json:"connect,omitempty"`
}

func (o *policyOptions) check(g *globals, text string, argv []string, out output) error {
	p, err := o.load(g, argv, out)
	if err != nil {
		return err
	}
	checker := &effective.Checker{Policy: p, Roots: policyRoots()}
	subject, err := effective.ParseSubject(text, checker.Roots, p.Hosts.Allow)
	if err != nil {
		return usageError(err)
	}
	var answer policyAnswer
	var deciding *effective.Verdict
	if subject.Path == "" {
		deciding = new(checker.Host(subject.Host, subject.Port))
		answer = policyAnswer{Host: net.JoinHostPort(subject.Host, strconv.Itoa(int(subject.Port))), Connect: deciding}
	} else if answer, err = checkPath(checker, subject.Path); err != nil {
		return err
	} else if deciding = answer.Write; o.read {
		deciding = answer.Read
	}
	if o.json {
		answer.Path, answer.Resolved = event.Escape(answer.Path), event.Escape(answer.Resolved)
		err = out.Encode(answer)
	} else {
		printAnswer(out.Printer, answer, checker.Roots.Shorten)
	}
	if subject.Guessed && subject.Path == "" {
		out.notice("taken as a host: for a file, write ./" + text)
	} else if subject.Guessed {
		out.notice("taken as a file that does not exist: for a host, write " + text + ":443")
	}
	if err == nil && !deciding.Allowed {
		return &exitError{statusFinding, nil}
	}
	return err
}

// checkPath plans the sandbox without starting it, so that the answer covers all that a run's would.
func checkPath(checker *effective.Checker, name string) (policyAnswer, error) {
	resolved, _, err := realpath.Trace(name)
	if err != nil {
		return policyAnswer{}, err
	}
	box, err := sandbox.New(sandbox.Options{Policy: checker.Policy.Policy, Roots: checker.Roots})
	if err != nil {
		return policyAnswer{}, fmt.Errorf("an enforced run would not start: %w", err)
	}
	defer box.Close()
	checker.Planned, checker.Hidden = box.Policy(), box.Hidden()
	read, write := checker.Path(resolved)
	return policyAnswer{Path: name, Resolved: resolved, Read: &read, Write: &write}, nil
}

func printAnswer(p *terminal.Printer, a policyAnswer, shorten func(string) string) {
	switch {
	case a.Host != "":
		p.Line(terminal.Bold.Of(a.Host))
	case a.Resolved != a.Path:
		p.Line(terminal.Bold.Of(shorten(a.Path)), terminal.Plain.Of(" leads to "), terminal.Bold.Of(shorten(a.Resolved)))
	default:
		p.Line(terminal.Bold.Of(shorten(a.Path)))
	}
	var remedy string
	for _, row := range []struct {
		action  string
		verdict *effective.Verdict
	}{{"read", a.Read}, {"write", a.Write}, {"connect", a.Connect}} {
		v := row.verdict
		if v == nil {
			continue
		}
		spans := []terminal.Span{terminal.Plain.Of(fmt.Sprintf("  %-8s ", row.action)), terminal.Red.Of("refused")}
		if v.Allowed {
			spans[1] = terminal.Green.Of("allowed")
		}
		if v.Note != "" {
			spans = append(spans, terminal.Plain.Of("  "+v.Note))
		}
		if v.Note != "" && v.Line != nil {
			p.Line(spans...)
			spans = []terminal.Span{terminal.Plain.Of(strings.Repeat(" ", len("  connect  allowed")))}
		}
		if v.Line != nil {
			spans = append(spans, terminal.Plain.Of("  "+v.Line.Section+": "+showEntry(v.Line.Entry)), terminal.Dim.Of("  ("+v.Line.Source.String()+")"))
		}
		p.Line(spans...)
		remedy = cmp.Or(remedy, v.Remedy.String())
	}
	if remedy != "" {
		p.Line(terminal.Plain.Of("  to allow: " + remedy))
	}
}
