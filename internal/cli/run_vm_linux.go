package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm"
	"tattle/internal/run/refusalnote"
)

// vmFlags are the flags of run that concern a microVM. They override the config.
type vmFlags struct {
	on, packets    bool
	kind, syscalls *enumFlag
	env            []config.Variable
}

func (f *vmFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.on, "vm", false, "run in a throw-away microVM, as the config's vm section declares")
	flags.BoolVar(&f.packets, "packets", false, "with --vm: capture every packet, unredacted")
	flags.Func("env", "with --vm: pass in the variable `NAME`, or NAME=VALUE (repeatable)", func(text string) error {
		f.env = append(f.env, "")
		return f.env[len(f.env)-1].UnmarshalText([]byte(text))
	})
	f.kind = newEnumFlag(cmd, "kind", "with --vm: the built-in kind to start from", "", "sandbox", "offline", "forensic", "trusted")
	f.syscalls = newEnumFlag(cmd, "syscalls", "with --vm: record every system call", "", "all", "off")
}

func (f *vmFlags) apply(v *config.VM) {
	if v.Env = append(v.Env, f.env...); f.packets {
		v.Packets = &f.packets
	}
	v.Kind, v.Syscalls = cmp.Or(f.kind.value, v.Kind), cmp.Or(f.syscalls.value, v.Syscalls)
}

// check rejects the flags that need --vm if it is not given.
func (f *vmFlags) check() error {
	if !f.on && (f.packets || f.env != nil || f.kind.value != "" || f.syscalls.value == "all") {
		return errors.New("--packets, --syscalls, --kind and --env go with --vm")
	}
	return nil
}

func (o *runOptions) runInVM(argv []string, options launcher.Options) error {
	o.vm.apply(&options.Config.VM)
	argv, err := launcher.WithoutShim(o.program, argv)
	if err != nil {
		return runError(err)
	}
	var run microvm.Run
	var id string
	finishWatch := func() (bool, error) { return false, nil }
	awaitRefusals := func() {}
	status, err := run.Execute(argv, microvm.Options{
		Options: options, Wait: o.leftovers.value == leftoversWait,
		OnStart: func(r *journal.Run) {
			id, finishWatch = r.ID, o.watch(r, !xterm.IsTerminal(int(os.Stderr.Fd())))
			if o.enforce { // the guest has no journal to answer a hook from, so only the user is told
				awaitRefusals = refusalnote.Start(refusalnote.Options{Journal: r})
			}
		},
	})
	awaitRefusals()
	o.started = id != ""
	reachedFailOn, analysisErr := finishWatch()
	if run.Changes != nil && len(run.Changes.Changes) > 0 {
		o.notice(fmt.Sprintf("the guest changed its copy of your files: `tattle diff %s` shows how, and `tattle apply %[1]s` takes that", id))
	}
	return runStatus(status, reachedFailOn, errors.Join(err, analysisErr))
}
