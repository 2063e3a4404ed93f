package skill

import (
	"strings"
	"testing"

	"tattle/internal/config"
)

var files = []string{"SKILL.md", "scripts/a.py", "scripts/b_c.sh", "references/r.md", "assets/t.json"}

// texts maps a skill's text, with ' for `, to its obligations.
var texts = map[string]string{
	"Run 'scripts/a.py'.":                                       "+run scripts/a.py",
	"Run scripts/b_c.sh on each file.":                          "+run scripts/b_c.sh",
	"Always run 'python {baseDir}/scripts/a.py <in> [out]'.":    "+run scripts/a.py",
	"You MUST read [this](references/r.md#top).":                "+read references/r.md",
	"See [this](references/r.md) for details.":                  "",
	"Use **pandas** or 'polars'.":                               "+use pandas or use polars",
	"Use the 'frobnic' library.":                                "+use frobnic",
	"Use 'snake_case', 'utf-8' and 'assets/t.json'.":            "",
	"Run 'jq', 'yq', or 'awk'.":                                 "+run jq or run yq or run awk",
	"Run 'a.py'. Alternatively, run 'b_c.sh'.":                  "+run scripts/a.py or run scripts/b_c.sh",
	"Run 'a.py'. If it fails, run 'b_c.sh'.":                    "+run scripts/a.py",
	"Run 'a.py'. You can use a tool, e.g. 'jq'.":                "+run scripts/a.py",
	"Use 'rg' instead of 'grep -r'.":                            "+run rg; -run grep -r",
	"Use pdfplumber, not pypdf.":                                "+use pdfplumber; -use pypdf",
	"Never run 'git push --force' or 'curl', always use 'a.py'": "+run scripts/a.py; -run git push --force; -run curl",
	"'wget' is forbidden. Don’t edit 'data/raw.csv'.":           "-run wget; -write data/raw.csv",
	"Do not use 'sed' unless you have to.":                      "",
	"Do not run 'a.py' until you are sure.":                     "",
	"Never run 'a.py' before reading 'r.md'.":                   "read references/r.md < run scripts/a.py",
	"Before running 'a.py', read 'r.md'.":                       "+run scripts/a.py; +read references/r.md; read references/r.md < run scripts/a.py",
	"Run 'a.py' after you read 'r.md'.":                         "+run scripts/a.py; +read references/r.md; read references/r.md < run scripts/a.py",
	"Start by reading 'r.md'.\n\nFinally, run 'a.py'.":          "+read references/r.md; +run scripts/a.py; read references/r.md < run scripts/a.py",
	"Use one of:\n- 'a.py X'\n- 'b2sum FILE'":                   "+run scripts/a.py or run b2sum",
	"Run 'a.py', then run 'b_c.sh'.":                            "+run scripts/a.py; +run scripts/b_c.sh; run scripts/a.py < run scripts/b_c.sh",

	"1. Read 'r.md'.\n2. Think.\n3. Check:\n   '''sh\n   $ cd x && bash b_c.sh\n   jq is not run\n   '''": "+read references/r.md; +run scripts/b_c.sh; read references/r.md < run scripts/b_c.sh",
	"# S\n## Step 1\nRun 'a.py'.\n## Step 2 (optional)\nRun 'jq'.\n## Step 3\n'''sh\ngit diff\n'''":       "+run scripts/a.py; +run git diff; run scripts/a.py < run git diff",
	"Pick one of:\n\n1. Run 'a.py'\n2. Run 'jq'":                                                          "+run scripts/a.py or run jq",
	"# S\n## Option A\nRun 'a.py'.\n## Option B\nRun 'jq'.":                                               "+run scripts/a.py or run jq",
	"# S\n## Examples\nRun 'a.py'.\n### More\n'''sh\njq .\n'''":                                           "",
	"Run:\n'''bash\npip install x\na.py\n# or\njq .\n# optional\ngit diff\n'''":                           "+run scripts/a.py or run jq",
	"# S\n- 'a.py' fills forms\n\nFor tables, use pandas.\n'''python\nimport os\nimport camelot\n'''":     "+run scripts/a.py or use pandas or use camelot",
}

func summary(s config.Skill) string {
	var all []string
	for _, act := range s.Must {
		all = append(all, "+"+string(act))
	}
	for _, act := range s.MustNot {
		all = append(all, "-"+string(act))
	}
	for _, order := range s.Before {
		all = append(all, string(order.First+" < "+order.Then))
	}
	return strings.Join(all, "; ")
}

func TestDerive(t *testing.T) {
	for text, want := range texts {
		text = strings.ReplaceAll(text, "'", "`")
		for _, spelt := range []string{text, "\uFEFF---\r\nname: s\r\n---\r\n" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if got := summary(Derive(spelt, files)); got != want {
				t.Errorf("%q:\n got %s\nwant %s", spelt, got, want)
				break
			}
		}
	}
}

func TestSloppyFrontMatter(t *testing.T) {
	for _, text := range []string{
		"---\nname: pdf\ndescription: Use when: a form [is\n---\nbody",
		"\n--- \nNAME : 'pdf' # a comment\nmetadata:\n  name: other\n...\nbody",
		"---\nmetadata:\n\tname: other\nname: \"pdf\n---\nbody",
		"---\nname: pdf\nbody",
	} {
		if values, body := FrontMatter(text); values["name"] != "pdf" || !strings.HasSuffix(body, "body") {
			t.Errorf("%q: got %q and %q", text, values, body)
		}
	}
}

func FuzzDerive(f *testing.F) {
	for text := range texts {
		f.Add(strings.ReplaceAll(text, "'", "`"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := Derive(text, files)
		for _, act := range append(s.Must, s.MustNot...) {
			for _, deed := range act.Deeds() {
				if len(deed.Words) == 0 {
					t.Errorf("a config would refuse %q", act)
				}
			}
		}
	})
}
