package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"tattle/internal/config"
)

func TestDefaultsAndFlags(t *testing.T) {
	for _, c := range []struct{ name, defaults, flags, want string }{
		{"each key", "enforce: on, sudo: on, quiet: on, review: on, sensor: ebpf, tap: off, content: none, fail_on: low, leftovers: wait", "",
			"content=none enforce=true fail-on=low leftovers=wait quiet=true review=true sensor=ebpf sudo=true tap=off"},
		{"a flag wins", "enforce: true, fail_on: low, content: none", "--enforce=false --fail-on none --content hashes", "content=hashes"},
		{"leave gives way to enforce", "leftovers: leave", "--enforce", "enforce=true"},
		{"also if both are defaults", "leftovers: leave, enforce: true", "", "enforce=true"},
		{"a guest needs no sensor", "sudo: true, sensor: ptrace", "--vm", "vm=true"},
		{"the sensor gives way to the tap", "sensor: ptrace", "--tap uprobe", "tap=uprobe"},
		{"the tap gives way to the sensor", "tap: uprobe", "--sensor ptrace", "sensor=ptrace"},
		{"enforce never gives way", "enforce: true", "--leftovers leave",
			"nothing may outlive an enforced run: use --leftovers wait, or --leftovers end; or give --enforce=false, since the config has run.enforce: true, at c.yaml:1"},
		{"nor does a guest", "vm: true", "--sudo", guestUsesEBPF + "; or give --vm=false, since the config has run.vm: true, at c.yaml:1"},
		{"two flags", "", "--vm --sudo", guestUsesEBPF},
	} {
		t.Run(c.name, func(t *testing.T) {
			var o runOptions
			var file config.Config
			cmd := runCommand(new(globals), &o)
			if err := file.Add("c.yaml", []byte("run: {"+c.defaults+"}")); err != nil {
				t.Fatal(err)
			}
			defaults, err := file.RunDefaults()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.ParseFlags(strings.Fields(c.flags)); err != nil {
				t.Fatal(err)
			}
			err = o.defaults.apply(defaults)
			got := fmt.Sprint(err)
			if err == nil {
				var set []string
				cmd.Flags().VisitAll(func(f *pflag.Flag) {
					if f.Value.String() != f.DefValue {
						set = append(set, f.Name+"="+f.Value.String())
					}
				})
				got = strings.Join(set, " ")
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
