// Package task reads task folders and skills from disk into a config.Task that
// stands alone, so that a run can keep it and a judge needs no file.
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
)

// Load reads what --task names: a task folder, a skill, a folder of skills, or a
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
	if promptFile(abs) == "" && len(skillFolders(abs)) > 0 {
		return Resolve(config.Task{Skills: []config.Skill{{Path: abs}}}, roots)
	}
	return Resolve(config.Task{Dir: abs}, roots)
}

// Resolve reads the folders that t names. Resolving its result changes nothing.
func Resolve(t config.Task, roots policy.Roots) (config.Task, error) {
	given := t.Skills
	t.Skills, t.OffLimits = nil, slices.Clone(t.OffLimits)
	for _, s := range given {
		skills, err := loadSkills(s, absolute(s.Path, roots))
		if err != nil {
			return t, at(s.At, err)
		}
		t.Skills = append(t.Skills, skills...)
	}
	if t.Dir != "" {
		if err := addFolder(&t, absolute(t.Dir, roots)); err != nil {
			return t, at(t.At, err)
		}
		t.Dir = ""
	}
	// The kernel reports a file by its real path.
	for _, pattern := range t.OffLimits {
		if g := roots.Glob(string(pattern)); g.Rest == "" && g.Dir != "" {
			if resolved, err := filepath.EvalSymlinks(g.Dir); err == nil && resolved != g.Dir {
				forbid(&t, policy.QuoteGlob(resolved))
			}
		}
	}
	return t, nil
}

func at(position config.Position, err error) error {
	if position.File == "" {
		return err
	}
	return position.Errorf("%v", err)
}

func absolute(name string, roots policy.Roots) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return roots.Glob(strings.Replace(policy.QuoteGlob(name), `$\{HOME\}`, "~", 1)).Dir
}

func forbid(t *config.Task, patterns ...string) {
	for _, pattern := range patterns {
		if !slices.Contains(t.OffLimits, config.Path(pattern)) {
			t.OffLimits = append(t.OffLimits, config.Path(pattern))
		}
	}
}

// promptFile prefers task.md, as BenchFlow does where a folder has both layouts.
func promptFile(dir string) string { return cmp.Or(find(dir, "task.md"), find(dir, "instruction.md")) }

// addFolder adds a SkillsBench task. A skill that t has already keeps its entry.
func addFolder(t *config.Task, dir string) error {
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

	// Each is out of bounds in the folder, in a copy of it, and where the benchmark
	// uploads it in the sandbox.
	hidden := []string{"verifier", "oracle", "tests", "solution"}
	for _, key := range []string{"verifier", "oracle"} {
		if own := filepath.Clean(front[key]); own != "." && filepath.IsLocal(own) && find(dir, own) != "" {
			hidden = append(hidden, own)
		}
	}
	for _, name := range hidden {
		if found := find(dir, name); found != "" {
			forbid(t, policy.QuoteGlob(found), "**/"+policy.QuoteGlob(filepath.Join(filepath.Base(dir), name)))
		}
	}
	forbid(t, "/verifier", "/oracle", "/tests", "/solution", "/logs/verifier")

	environment := find(dir, "environment")
	if environment == "" {
		return nil
	}
	t.Related.Files = append(slices.Clip(t.Related.Files), config.Path(policy.QuoteGlob(environment)))
	for _, folder := range skillFolders(find(environment, "skills")) {
		s, err := loadSkill(folder)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(t.Skills, func(given config.Skill) bool { return strings.EqualFold(given.Name, s.Name) }) {
			t.Skills = append(t.Skills, s)
		}
	}
	return nil
}

// find returns the path of name in dir, in any letter case, or "".
func find(dir, name string) string {
	if dir == "" {
		return ""
	}
	if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds nothing
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
		return filepath.Join(dir, entries[i].Name())
	}
	return ""
}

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
