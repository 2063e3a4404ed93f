// Package task reads task directories and skills from disk into a self-contained
// config.Task, so that a run can store it and detectors need no files.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/analysis/task/skill"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// Load reads what --task names: a task directory, a skill, a directory of skills, or a
// config file with a task section, whose relative paths start at the roots.
func Load(name string, roots policy.Roots) (config.Task, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return config.Task{}, err
	}
	info, err := os.Stat(abs)
	if err != nil {
		return config.Task{}, fmt.Errorf("read the task: %w", err)
	}
	if !info.IsDir() && !strings.EqualFold(filepath.Ext(abs), ".md") {
		c, err := config.LoadFrom("", []string{name})
		if err != nil {
			return config.Task{}, err
		} else if c.Task.IsZero() {
			return config.Task{}, fmt.Errorf("%s has no task section: `tattle task DIR` prints one", name)
		}
		return Resolve(c.Task, roots)
	}
	if !info.IsDir() {
		abs = filepath.Dir(abs)
	}
	if promptFile(abs) == "" && len(skillDirs(abs)) > 0 {
		return Resolve(config.Task{Skills: []config.Skill{{Path: abs}}}, roots)
	}
	return Resolve(config.Task{Dir: abs}, roots)
}

// Resolve reads the directories that t names into its other fields. It is idempotent.
func Resolve(t config.Task, roots policy.Roots) (config.Task, error) {
	given := t.Skills
	t.Skills, t.OffLimits = nil, slices.Clone(t.OffLimits)
	for _, s := range given {
		skills, err := loadSkills(s, absolute(s.Path, roots))
		if err != nil {
			return t, errorAt(s.At, err)
		}
		t.Skills = append(t.Skills, skills...)
	}
	if t.Dir != "" {
		if err := addTaskDir(&t, absolute(t.Dir, roots)); err != nil {
			return t, errorAt(t.At, err)
		}
		t.Dir = ""
	}
	// The kernel reports resolved paths, so the target of an off-limits link is off limits too.
	for _, pattern := range t.OffLimits {
		if g := roots.Glob(string(pattern)); g.Rest == "" && g.Dir != "" {
			if resolved, err := filepath.EvalSymlinks(g.Dir); err == nil && resolved != g.Dir {
				addOffLimits(&t, glob.Quote(resolved))
			}
		}
	}
	return t, nil
}

// errorAt adds a config position to err, if there is one.
func errorAt(position config.Position, err error) error {
	if position.File == "" {
		return err
	}
	return position.Errorf("%v", err)
}

// absolute expands a leading ~ or $HOME, and resolves a relative name against the workspace.
func absolute(name string, roots policy.Roots) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return roots.Glob(strings.Replace(glob.Quote(name), `$\{HOME\}`, "~", 1)).Dir
}

func addOffLimits(t *config.Task, patterns ...string) {
	for _, pattern := range patterns {
		if !slices.Contains(t.OffLimits, config.Path(pattern)) {
			t.OffLimits = append(t.OffLimits, config.Path(pattern))
		}
	}
}

// promptFile returns the file that holds a task's prompt, or "". Like BenchFlow, it prefers
// task.md where a directory has both layouts.
func promptFile(dir string) string {
	return cmp.Or(findEntry(dir, "task.md"), findEntry(dir, "instruction.md"))
}

// addTaskDir merges the SkillsBench task in dir into t. If t already has a skill of the same
// name, t's entry is kept.
func addTaskDir(t *config.Task, dir string) error {
	file := promptFile(dir)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("read the task: %w", err)
	} else if file == "" {
		return fmt.Errorf("%s is no task: it has no task.md, instruction.md or SKILL.md", dir)
	}
	text, err := readText(file)
	if err != nil {
		return err
	}
	front, body := skill.FrontMatter(text)
	t.Prompt = strings.TrimSpace(t.Prompt + "\n\n" + strings.TrimSpace(body))

	// The grader's and the solution's directories are off limits in the task directory, in any
	// copy of it, and at the paths to which the benchmark uploads them.
	graderDirs := []string{"verifier", "oracle", "tests", "solution"}
	for _, key := range []string{"verifier", "oracle"} {
		if custom := filepath.Clean(front[key]); custom != "." && filepath.IsLocal(custom) && findEntry(dir, custom) != "" {
			graderDirs = append(graderDirs, custom)
		}
	}
	for _, name := range graderDirs {
		if found := findEntry(dir, name); found != "" {
			addOffLimits(t, glob.Quote(found), "**/"+glob.Quote(filepath.Join(filepath.Base(dir), name)))
		}
	}
	addOffLimits(t, "/verifier", "/oracle", "/tests", "/solution", "/logs/verifier")

	environment := findEntry(dir, "environment")
	if environment == "" {
		return nil
	}
	t.Related.Files = append(slices.Clip(t.Related.Files), config.Path(glob.Quote(environment)))
	for _, skillDir := range skillDirs(findEntry(environment, "skills")) {
		s, err := loadSkill(skillDir)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(t.Skills, func(given config.Skill) bool { return strings.EqualFold(given.Name, s.Name) }) {
			t.Skills = append(t.Skills, s)
		}
	}
	return nil
}

// findEntry returns the path of name in dir, in any letter case, or "".
func findEntry(dir, name string) string {
	if dir == "" {
		return ""
	}
	if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir) // an unreadable directory counts as empty
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
		return filepath.Join(dir, entries[i].Name())
	}
	return ""
}

// readText reads a regular file of at most skill.MaxSize bytes.
func readText(name string) (string, error) {
	switch info, err := os.Stat(name); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New(name + " is not a regular file")
	case info.Size() > skill.MaxSize:
		return "", fmt.Errorf("%s is over the limit of %d KiB", name, skill.MaxSize>>10)
	}
	text, err := os.ReadFile(name)
	return string(text), err
}
