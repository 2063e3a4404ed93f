package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// RunFlags holds default flags of `tattle run`. Each key is a flag's name, with _ for -.
type RunFlags struct {
	Enforce   bool    `json:"enforce,omitempty" doc:"Refuse what the policy forbids, as --enforce does."`
	VM        bool    `json:"vm,omitempty" doc:"Run in a microVM, as --vm does. Capturing packets or system calls still needs that flag."`
	Sudo      bool    `json:"sudo,omitempty" doc:"Start the recorder through sudo."`
	Quiet     bool    `json:"quiet,omitempty" doc:"Print no notices and no summary."`
	Review    bool    `json:"review,omitempty" doc:"Have the model in the review section read each run."`
	Sensor    string  `json:"sensor,omitempty" enum:"auto ebpf ptrace" doc:"How actions are seen. The default is auto."`
	Tap       string  `json:"tap,omitempty" enum:"auto uprobe proxy off" doc:"How TLS is read. The default is auto."`
	Content   string  `json:"content,omitempty" enum:"full hashes none" doc:"How much of the conversation is kept. The default is full."`
	FailOn    string  `json:"fail_on,omitempty" enum:"info low medium high critical none" doc:"Exit with 3 on a finding this severe. The default is none."`
	Leftovers string  `json:"leftovers,omitempty" enum:"ask wait end leave" doc:"What to do about processes that outlive the command. The default is ask."`
	Label     []Label `json:"label,omitempty" doc:"Labels for every run, each as KEY=VALUE. --label adds to them, and wins for the same key."`
}

// elsewhere says what to use for the flags that have no key in RunFlags.
func (*RunFlags) elsewhere() map[string]string {
	return map[string]string{
		"allow": "use policy.files.allow", "allow_host": "use policy.hosts.allow", "undo": "use undo.enabled", "task": "use the task section",
		"kind": "use vm.kind", "env": "use vm.env", "packets": "use vm.packets", "syscalls": "use vm.syscalls",
		"name":   "a name is for one run, so give --name, or use run.label",
		"store":  "no file can redirect the record, so give --store, or set TATTLE_STORE",
		"config": "one config file cannot add another, so put that one in the config directory",
	}
}

// elsewhere sends a default flag at the top of a file to the run section.
func (*Config) elsewhere() map[string]string {
	advice := map[string]string{}
	for _, f := range fieldsOf(reflect.TypeFor[RunFlags]()) {
		advice[f.name] = fmt.Sprintf("put it in the run section, as in \"run: {%s: …}\"", f.name)
	}
	return advice
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

// RunChoices returns the words that a flag of `tattle run` takes.
func RunChoices(flag string) []string {
	fields := fieldsOf(reflect.TypeFor[RunFlags]())
	return fields[slices.IndexFunc(fields, func(f field) bool { return flagName(f.name) == flag })].enum
}

// A Default is a key of the run section that a file has set.
type Default struct {
	Flag  string // without its dashes
	Value string // as on the command line
	At    Position
}

// Key returns the default's key, such as run.fail_on.
func (d Default) Key() string { return "run." + strings.ReplaceAll(d.Flag, "-", "_") }

func (d Default) String() string { return fmt.Sprintf("%s: %s, at %s", d.Key(), d.Value, d.At) }

// RunDefaults returns the defaults that the files set, with one for each label. A file that was named
// with --config may come with a cloned repository, so it is an *Error for one to set anything but
// labels and stricter checks.
func (c *Config) RunDefaults() (defaults []Default, err error) {
	for _, f := range fieldsOf(reflect.TypeFor[RunFlags]()) {
		at, isSet := c.Origins[Entry{Key: "run." + f.name}]
		value := reflect.ValueOf(c.Run).FieldByIndex(f.Index)
		if !isSet || value.Kind() == reflect.Slice || value.Interface() == "" {
			continue
		}
		d := Default{flagName(f.name), fmt.Sprint(value), at}
		if c.File(at.File).Named && !c.tightens(d) {
			return nil, at.Errorf("%s cannot be %s in a file that --config names, which may only turn on enforce, tighten fail_on and add labels: "+
				"give --%s=%[2]s, or move the key to the config directory", d.Key(), d.Value, d.Flag)
		}
		defaults = append(defaults, d)
	}
	for _, label := range c.Run.Label {
		defaults = append(defaults, Default{"label", string(label), c.Origins[Entry{"run.label", string(label)}]})
	}
	return defaults, nil
}

// tightens reports whether d is at least as strict as what any file has set.
func (c *Config) tightens(d Default) bool {
	if order := RunChoices("fail-on"); d.Flag == "fail-on" {
		return !slices.ContainsFunc(c.Files, func(f File) bool {
			return f.failOn != "" && slices.Index(order, f.failOn) < slices.Index(order, d.Value)
		})
	}
	return d.Flag == "enforce" && c.Run.Enforce
}

// A Label is KEY=VALUE.
type Label string

// Split returns the label's key and value, or an error if it has no key.
func (l Label) Split() (key, value string, err error) {
	key, value, ok := strings.Cut(string(l), "=")
	if !ok || key == "" {
		return "", "", fmt.Errorf("%q: want KEY=VALUE", l)
	}
	return key, value, nil
}

// UnmarshalText checks the label as Split does.
func (l *Label) UnmarshalText(text []byte) error {
	*l = Label(text)
	_, _, err := l.Split()
	return err
}
