package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/run/join"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox/effective"
	"tattle/internal/sys/realpath"
)

// storeDefault stands for TATTLE_STORE among a run's defaults.
func storeDefault() string { return "store=" + os.Getenv("TATTLE_STORE") }

// describeDefaults returns defaults as protocol.Description has them.
func describeDefaults(defaults ...config.Default) (texts []string) {
	for _, d := range defaults {
		texts = append(texts, d.Flag+"="+d.Value)
	}
	return texts
}

// findOuter returns the run that the command is to join, or nil, and the defaults that then apply.
// Those that the outer run started with do not: it has applied them, or its flags overrode them.
func (o *runOptions) findOuter(c *config.Config, defaults []config.Default) (*protocol.Description, []config.Default) {
	if o.vm.on { // the outer run cannot see into a guest
		return nil, defaults
	}
	outer := join.Find()
	if outer == nil {
		return nil, defaults
	}
	unknown := slices.DeleteFunc(slices.Clone(defaults), func(d config.Default) bool {
		// The outer run lacks the value if a later file overrode it, and the file if that has been edited since.
		known := slices.Contains(outer.Defaults, describeDefaults(d)[0]) || slices.Contains(outer.Configs, c.File(d.At.File).Digest)
		return known && d.Flag != "quiet"
	})
	if !o.defaults.flags.Changed("vm") && slices.Contains(describeDefaults(unknown...), "vm=true") {
		return nil, defaults
	}
	return outer, unknown
}

// A joiner decides whether an outer run does all that a `tattle run` inside it asks for.
type joiner struct {
	*runOptions
	outer  *protocol.Description
	config *config.Config // with the exceptions that the flags make
	argv   []string
	store  string
	labels []string // the given ones, and the defaults that apply
}

// joinOrNest replaces this process with the command, which the outer run then records. If that
// would not honour a flag, it sets the flags for a second run and returns nil, or else refuses.
func (j *joiner) joinOrNest(defaults []config.Default) error {
	name := "run " + j.outer.ID
	if j.outer.VM {
		name = "a microVM's run"
	}
	for _, flag := range j.askedFor() {
		switch fault, err := j.fault(flag); {
		case err != nil:
			return usageError(err)
		case fault == "":
		case !canNestIn(j.outer):
			return runError(j.refusal(flag, name, fault))
		default:
			j.notice("starting a second run, as " + name + " " + fault + "; both record this command")
			return j.nest(defaults)
		}
	}
	if !j.wrapped { // a shim adds nothing to its program's output
		j.notice("joining " + name + ": it records this command, and its config applies")
	}
	return runError(launcher.Exec(j.program, j.argv))
}

// canNestIn reports whether a second run can start inside outer. A process has only one tracer, and
// a sandbox or a guest keeps a recorder from its store.
func canNestIn(outer *protocol.Description) bool {
	return outer.Sensor == protocol.EBPF && !outer.Enforce && !outer.VM
}

// nest sets the flags for a second run, to which all defaults apply.
func (j *joiner) nest(defaults []config.Default) error {
	if err := j.defaults.apply(defaults); err != nil {
		return usageError(err)
	}
	// To check calls, eBPF needs the one seccomp listener that a process can have, and the outer run has it.
	if j.enforce && !j.vm.on && j.sensor.value == protocol.Auto {
		j.sensor.value = protocol.Ptrace
	}
	return nil
}

// askedFor returns the flags that the command line, the config or the environment has set.
func (j *joiner) askedFor() (flags []string) {
	j.defaults.flags.VisitAll(func(f *pflag.Flag) {
		d, isDefault := j.defaults.applied[f.Name]
		if f.Changed || isDefault && d.Value != f.DefValue || f.Name == "label" && j.labels != nil || f.Name == "store" && !slices.Contains(j.outer.Defaults, storeDefault()) {
			flags = append(flags, f.Name)
		}
	})
	return flags
}

func (j *joiner) refusal(flag, name, fault string) error {
	asked, remedy := "--"+flag, "leave it out"
	if f := j.defaults.flags.Lookup(flag); f.Value.String() == "false" {
		asked += "=false"
	} else if d, isDefault := j.defaults.applied[flag]; isDefault {
		asked, remedy = d.String()+",", "change the config"
	} else if flag == "store" && !f.Changed {
		asked, remedy = "TATTLE_STORE", "unset it"
	} else if flag == "label" && !f.Changed {
		asked, remedy = "run.label", "change the config"
	}
	return fmt.Errorf("%s cannot be honoured: this command would join %s, which %s; %s, or start it outside that run", asked, name, fault, remedy)
}

// fault says how the outer run falls short of a flag, or returns "". A flag that is not known
// here is refused, so that none is ever dropped.
func (j *joiner) fault(flag string) (string, error) {
	outer := j.outer
	unless := func(ok bool, fault string) (string, error) {
		if ok {
			return "", nil
		}
		return fault, nil
	}
	switch flag {
	case "quiet", "vm", "packets", "syscalls": // a guest's flags are off here
		return "", nil
	case "enforce":
		return j.enforcementFault()
	case "allow", "allow-host":
		return j.exceptionFault(flag)
	case "sensor":
		return unless(j.sensor.value == protocol.Auto || j.sensor.value == outer.Sensor, "has --sensor "+outer.Sensor)
	case "tap":
		return unless(j.tap.value == protocol.Auto || j.tap.value == outer.Tap, "has --tap "+cmp.Or(outer.Tap, "of its own"))
	case "content":
		return unless(j.content.value == outer.Content, "has --content "+cmp.Or(outer.Content, "of its own"))
	case "undo":
		return unless(outer.Policy != nil && *j.undo == outer.Undo, fmt.Sprintf("has --undo=%t", outer.Undo))
	case "sudo":
		return unless(!j.sudo || outer.Privileged, "is recorded without root")
	case "name":
		return unless(j.name == "" || j.name == outer.Name, "cannot take another name")
	case "label":
		labels, err := parseLabels(j.labels)
		for key, value := range labels {
			if has, ok := outer.Labels[key]; !ok || has != value {
				return "lacks the label " + key + "=" + value, nil
			}
		}
		return "", err
	case "store":
		dir, _ := effective.Absolute(j.store, policyRoots())
		same := outer.Store != "" && realpath.Resolve(dir) == realpath.Resolve(event.Unescape(outer.Store))
		return unless(j.store == "" || same, "is kept in "+cmp.Or(outer.Store, "another store"))
	case "config", "rules":
		for _, f := range j.config.Files {
			if f.Named && !slices.Contains(outer.Configs, f.Digest) {
				return "did not start with " + f.Name, nil
			}
		}
		return "", nil
	case "fail-on":
		return unless(j.failOn.value == neverFail, "is judged only as a whole")
	case "review":
		return unless(!j.review, "is reviewed only as a whole")
	case "task":
		return unless(j.task == "", "is judged only as a whole")
	case "leftovers":
		return unless(j.leftovers.value == leftoversAsk || j.leftovers.value == leftoversLeave, "deals with leftovers only when it ends")
	}
	return "has settings of its own", nil
}

const unknownPolicy = "has a policy that cannot be read from here"

func (j *joiner) enforcementFault() (string, error) {
	switch {
	case !j.enforce && j.outer.Enforce:
		return "is enforced", nil
	case !j.enforce:
		return "", nil
	case j.outer.Policy == nil:
		return unknownPolicy, nil
	case !j.outer.Enforce:
		return "is not enforced", nil
	}
	roots := policyRoots()
	expanded, err := effective.Expand(j.config, effective.Options{Roots: roots, Argv: j.argv, Env: os.Environ()})
	if err != nil {
		return "", err
	}
	// The outer run's paths have been through JSON, which escapes stray bytes.
	want := effective.Rooted{Roots: policy.Roots{Home: event.Escape(roots.Home), Workspace: event.Escape(roots.Workspace)}}
	text, err := json.Marshal(expanded.Policy)
	if err := cmp.Or(err, json.Unmarshal(text, &want.Policy)); err != nil {
		return "", err
	}
	return effective.Laxer(effective.Rooted{Policy: *j.outer.Policy, Roots: j.outer.Roots}, want), nil
}

// exceptionFault checks that the outer run allows what --allow or --allow-host names.
func (j *joiner) exceptionFault(flag string) (string, error) {
	if j.outer.Policy == nil {
		return unknownPolicy, nil
	}
	if flag == "allow-host" {
		for _, host := range j.allow.hosts {
			listed := j.outer.Policy.Hosts.Allow
			if j.outer.VM && listed == nil || !effective.CoversHost(listed, config.Host(host)) { // a guest has a list of its own
				return "does not allow " + host, nil
			}
		}
		return "", nil
	}
	rules := policy.New(*j.outer.Policy, j.outer.Roots)
	for _, arg := range j.allow.paths {
		name, err := effective.Absolute(arg, policyRoots())
		if err != nil || rules.Change(event.Escape(realpath.Resolve(name))) != nil {
			return "does not allow " + arg, err
		}
	}
	return "", nil
}
