package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"tattle/internal/capture/redact"
	"tattle/internal/config"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm"
	"tattle/internal/run/protocol"
)

// A setting is one value of a flag.
type setting struct{ flag, value string }

func (s setting) String() string {
	switch s.value {
	case "true":
		return "--" + s.flag
	case "false":
		return "--" + s.flag + "=false"
	}
	return "--" + s.flag + " " + s.value
}

// conflicts lists the settings that exclude each other. A default gives way to the other setting,
// unless it confines the run: that is never dropped without a flag that says so.
var conflicts = []struct {
	first, second setting
	reason        string
}{
	{setting{"enforce", "true"}, setting{"leftovers", leftoversLeave}, "nothing may outlive an enforced run: use --leftovers wait, or --leftovers end"},
	{setting{"vm", "true"}, setting{"leftovers", leftoversLeave}, "nothing can outlive a guest: use --leftovers wait, or --leftovers end"},
	{setting{"vm", "true"}, setting{"sudo", "true"}, guestUsesEBPF},
	{setting{"vm", "true"}, setting{"sensor", protocol.Ptrace}, guestUsesEBPF},
	{setting{"sensor", protocol.Ptrace}, setting{"tap", protocol.Uprobe}, "--tap uprobe needs the eBPF sensor: with --sensor ptrace, use --tap proxy"},
}

const guestUsesEBPF = "a guest records with eBPF, and needs no privilege here: leave out --sudo and --sensor ptrace"

// weakening lists the settings that record less, or keep the record out of the protected store.
var weakening = []setting{
	{"sensor", protocol.Ptrace}, {"tap", protocol.Keys}, {"tap", protocol.Off},
	{"content", redact.Hashes}, {"content", redact.None}, {"vm", "true"},
}

// runDefaults applies the config's run section to the flags that the command line did not give.
type runDefaults struct {
	flags   *pflag.FlagSet
	applied map[string]config.Default // by flag
}

// apply sets each flag that has one of the defaults, and was not given. Labels are not flags here.
func (r *runDefaults) apply(defaults []config.Default) error {
	r.applied = map[string]config.Default{}
	for _, d := range defaults {
		if d.Flag == "label" || r.flags.Changed(d.Flag) {
			continue
		}
		if err := r.flags.Lookup(d.Flag).Value.Set(d.Value); err != nil {
			return d.At.Errorf("%s: %v", d.Key(), err)
		}
		r.applied[d.Flag] = d
	}
	return r.resolveConflicts()
}

func (r *runDefaults) has(s setting) bool { return r.flags.Lookup(s.flag).Value.String() == s.value }

// drop takes back a default.
func (r *runDefaults) drop(name string) error {
	delete(r.applied, name)
	flag := r.flags.Lookup(name)
	return flag.Value.Set(flag.DefValue)
}

func (r *runDefaults) resolveConflicts() error {
	for _, c := range conflicts {
		if !r.has(c.first) || !r.has(c.second) {
			continue
		}
		first, firstIsDefault := r.applied[c.first.flag]
		_, secondIsDefault := r.applied[c.second.flag]
		var err error
		switch {
		case secondIsDefault:
			err = r.drop(c.second.flag)
		case !firstIsDefault:
			err = errors.New(c.reason)
		case first.Flag == "enforce" || first.Flag == "vm":
			err = fmt.Errorf("%s; or give --%s=false, since the config has %s", c.reason, first.Flag, first)
		default:
			err = r.drop(c.first.flag)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkTrust refuses the defaults by which an agent that has written the user's config would
// weaken a record that it cannot otherwise alter, or have secrets captured.
func (r *runDefaults) checkTrust(c *config.Config, o *launcher.Options) error {
	if d, isDefault := r.applied["vm"]; isDefault && c.Run.VM && microvm.CapturesRaw(c.VM) {
		return d.At.Errorf("run.vm cannot start a guest whose packets or system calls are captured, unredacted: give --vm")
	}
	for _, s := range weakening {
		d, isDefault := r.applied[s.flag]
		if isDefault && d.Value == s.value && launcher.MayProtect(o) && !onlyRootWrites(c.File(d.At.File)) {
			return d.At.Errorf("%s: %s would weaken a protected record, and an agent could have written this file: "+
				"give %s, or put the key in a file of the config directory that only root can write", d.Key(), d.Value, s)
		}
	}
	return nil
}

// onlyRootWrites reports whether root alone can have written a file. A symbolic link does not
// count, since root owns files such as /proc/PID/cmdline whose content a user chooses.
func onlyRootWrites(f config.File) bool {
	info, err := os.Lstat(f.Name)
	if err != nil || !os.SameFile(info, f.Info) {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Uid == 0 && info.Mode().Perm()&0o022 == 0
}

// withDefaultLabels returns the labels among defaults, followed by the given ones, which so win.
func withDefaultLabels(defaults []config.Default, given []string) (labels []string) {
	for _, d := range defaults {
		if d.Flag == "label" {
			labels = append(labels, d.Value)
		}
	}
	return slices.Concat(labels, given)
}
