package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/task"
	"tattle/internal/config"
	"tattle/internal/policy"
)

// addConfigFlag adds --config, and --rules as an alias of it.
func addConfigFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "config", nil, "read rules, ignore entries and a policy from `FILE` (repeatable; also --rules)")
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "rules" {
			return "config"
		}
		return pflag.NormalizedName(name)
	})
}

// loadValidConfig reads the user's config directory and files, and compiles their rules.
func loadValidConfig(files []string) (*config.Config, error) {
	c, err := config.Load(files)
	if err == nil {
		err = judge.Validate(c)
	}
	if err != nil {
		return nil, usageError(err)
	}
	return c, nil
}

func addTaskFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "task", "", "judge by the task in `DIR`: a SkillsBench directory, a skill, or a file that \"tattle task\" printed")
}

// currentRoots returns the home directory and the workspace that a run would have if it
// started now.
func currentRoots() policy.Roots {
	home, _ := os.UserHomeDir() // a pattern that needs a missing root matches nothing
	workspace, _ := os.Getwd()
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	return policy.Roots{Home: home, Workspace: workspace}
}

// readTask loads the task that --task names or, if name is empty, the directories that
// the config's task names. Its errors are usage errors.
func readTask(name string, c *config.Config, roots policy.Roots) (t config.Task, err error) {
	if name != "" {
		t, err = task.Load(name, roots)
	} else {
		t, err = task.Resolve(c.Task, roots)
	}
	if err != nil {
		return t, usageError(err)
	}
	return t, nil
}
