package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"tattle/internal/analysis/task/skill"
	"tattle/internal/config"
)

// maxFiles limits how many of a skill's files are listed, and so can be recognised in its text.
const maxFiles = 5000

// loadSkills expands one entry of a config's skills list. Obligations written
// in the entry replace the derived ones.
func loadSkills(entry config.Skill, dir string) ([]config.Skill, error) {
	if entry.Name != "" {
		return []config.Skill{entry}, nil
	}
	if strings.EqualFold(filepath.Base(dir), "SKILL.md") {
		dir = filepath.Dir(dir)
	}
	dirs := skillDirs(dir)
	if len(dirs) == 0 {
		return nil, fmt.Errorf("there is no SKILL.md in %s, or in a directory just below it", cmp.Or(dir, entry.Path))
	}
	var skills []config.Skill
	for _, skillDir := range dirs {
		s, err := loadSkill(skillDir)
		if err != nil {
			return nil, err
		}
		if entry.Must != nil || entry.MustNot != nil || entry.Before != nil {
			s.Must, s.MustNot, s.Before = entry.Must, entry.MustNot, entry.Before
		}
		s.Related.Commands = append(s.Related.Commands, entry.Related.Commands...)
		s.Related.Files = append(s.Related.Files, entry.Related.Files...)
		s.Related.Hosts = append(s.Related.Hosts, entry.Related.Hosts...)
		skills = append(skills, s)
	}
	return skills, nil
}

// skillDirs returns dir if it is a skill, or else the skills in it.
func skillDirs(dir string) (dirs []string) {
	if findEntry(dir, "SKILL.md") != "" {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir) // the caller reports that there are none
	for _, entry := range entries {
		if skillDir := filepath.Join(dir, entry.Name()); findEntry(skillDir, "SKILL.md") != "" {
			dirs = append(dirs, skillDir)
		}
	}
	return dirs
}

func loadSkill(dir string) (config.Skill, error) {
	text, err := readText(findEntry(dir, "SKILL.md"))
	if err != nil {
		return config.Skill{}, fmt.Errorf("read a skill: %w", err)
	}
	var files []string
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case len(files) == maxFiles:
			return fs.SkipAll
		case !entry.IsDir():
			files = append(files, name)
		case name != "." && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return config.Skill{}, fmt.Errorf("list the skill in %s: %w", dir, err)
	}
	s := skill.Derive(text, files)
	s.Path, s.Name = dir, cmp.Or(s.Name, filepath.Base(dir))
	slog.Debug("skill loaded", "path", dir, "must", len(s.Must), "must_not", len(s.MustNot), "before", len(s.Before))
	return s, nil
}
