package cli

import (
	"os"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sandbox/effective"
	"tattle/internal/sys/realpath"
)

// allowFlags are the flags that make exceptions to a policy.
type allowFlags struct{ paths, hosts []string }

const everyHostAllowed = "--allow-host changes nothing: every host is allowed, as the config has no policy.hosts.allow"

func (f *allowFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.paths, "allow", nil, "let the run read and change `PATH`, whatever the policy says of it (repeatable)")
	cmd.Flags().StringArrayVar(&f.hosts, "allow-host", nil, "add `HOST`, or HOST:PORT, to the hosts that the run is limited to (repeatable)")
}

// apply adds the exceptions to c. Its errors are usage errors.
func (f *allowFlags) apply(c *config.Config, notice func(string)) error {
	notices, err := effective.AllowPaths(c, policyRoots(), f.paths)
	if err == nil {
		err = effective.AllowHosts(c, f.hosts)
	}
	if err != nil {
		return usageError(err)
	}
	for _, text := range notices {
		notice(text)
	}
	return nil
}

// policyRoots is currentRoots with the home directory resolved too, as a run has it.
func policyRoots() policy.Roots {
	roots := currentRoots()
	if home, err := os.UserHomeDir(); err == nil {
		roots.Home = realpath.Resolve(home)
	}
	return roots
}
