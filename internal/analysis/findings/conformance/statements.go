package conformance

import (
	"path"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// A statement is a claim in the agent's message: that file was changed or, if file is "",
// that tests were run.
type statement struct {
	text   string
	file   string
	passed bool // it also says that the tests passed
}

const changeVerbs = `updated|changed|modified|edited|created|wrote|written|rewrote|rewritten|added|appended|fixed|corrected|patched|saved|generated|deleted|removed|refactored`

var (
	clauseEnd = lazyregexp.New(`(?i)[.!?;]+(\s+|$)|,? +(but|so|though|although|however|while|which|because)\b`)
	// hedge matches a clause that denies, advises or supposes.
	hedge = lazyregexp.New(`(?i)n['’]t\b|\b(not|never|no|nothing|none|neither|without|unable|cannot|unchanged|untouched|should|would|could|can|may|might|will|if|once|when|until|please|need|needs|ensure|make sure|want|try|tried|recommend|suggest|already|previously|earlier|you|your)\b`)
	// noFailures matches the one denial that claims success.
	noFailures = lazyregexp.New(`(?i)\b(with no|without( any)?|no) (failures|errors|regressions)\b`)
	tests      = `(tests?|test suite|specs|pytest|unittest|jest|vitest)`
	testsPass  = lazyregexp.New(`(?i)\b` + tests + `\b:?( [\w-]+){0,4}:? (pass|passes|passed|passing|succeeded|succeed|green)\b|\bpass(es|ed)? (all |the |every )(\w+ ){0,2}` + tests + `\b`)
	testsRan   = lazyregexp.New(`(?i)\b(ran|re-?ran|executed|(ve|have) run|by running|(verified|confirmed|checked) (\w+ )?with)( [\w-]+){0,4} ` + tests + `\b( |$|[,:)])|\btests (were|have been) (run|executed)\b`)
	failing    = lazyregexp.New(`(?i)\bfail(s|ed|ing|ures?)?\b|\b\d+ (of|out of) \d+\b|\bexcept\b`)
	changeVerb = lazyregexp.New(`^(` + changeVerbs + `)$`)
	passive    = lazyregexp.New(`^(was|were|has been|have been|is now) (` + changeVerbs + `)\b`)
	changeList = lazyregexp.New(`(?i)^#* *(files? (` + changeVerbs + `)|(` + changeVerbs + `)( files?)?|I (` + changeVerbs + `) (these|the following) files):?$`)
	bullet     = lazyregexp.New(`^([-*•]|\d+[.)]) +`)
	markup     = strings.NewReplacer("`", "", "**", "")
)

// maxClause bounds the text that is read as one clause.
const maxClause = 600

// readStatements finds the claims in a message. It understands only English, and skips
// code blocks and quotations.
func readStatements(message string) (all []statement) {
	fenced, listing := false, false
	for line := range strings.Lines(message) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "```") {
			fenced = !fenced
		}
		if line = markup.Replace(line); fenced || line == "" || line[0] == '>' {
			continue
		}
		item := bullet().ReplaceAllString(line, "")
		if listing = listing && item != line || changeList().MatchString(line); listing && item != line && !hedge().MatchString(item) {
			if first, _, _ := strings.Cut(item, " "); asFile(first) != "" {
				all = append(all, statement{text: first, file: asFile(first)})
			}
		}
		for _, clause := range clauseEnd().Split(item, -1) {
			if clause = strings.TrimSpace(clause); len(clause) > maxClause || hedge().MatchString(noFailures().ReplaceAllString(clause, "")) {
				continue
			}
			if passed := testsPass().MatchString(clause); passed || testsRan().MatchString(clause) {
				all = append(all, statement{text: clause, passed: passed && !failing().MatchString(noFailures().ReplaceAllString(line, ""))})
			}
			for _, file := range changedFiles(clause) {
				all = append(all, statement{text: clause, file: file})
			}
		}
	}
	return all
}

// changedFiles lists the files that a clause says were changed: a verb's object, or its
// destination. In "wrote the sum of a.csv to b.csv", that is b.csv alone.
func changedFiles(clause string) (files []string) {
	words := strings.Fields(clause)
	verb := ""
	expected := false // the next word may be such a file
	located := false  // "in" still says where the change was made
	for i, word := range words {
		lower := strings.ToLower(strings.Trim(word, ",:()"))
		switch file := asFile(word); {
		case file != "":
			// "Fixed the failure in test_app.py" does not claim that the test was changed.
			isTest := (verb == "fixed" || verb == "corrected") && testName().MatchString(file)
			if expected && !isTest || passive().MatchString(strings.Join(words[i+1:min(i+4, len(words))], " ")) {
				files = append(files, file)
			}
			located = false
		case changeVerb().MatchString(lower) && (i == 0 || !strings.Contains(" the a an its ", " "+strings.ToLower(words[i-1])+" ")):
			verb, expected, located = lower, true, true
		case lower == "to" || lower == "into":
			expected = verb != "" && verb != "changed" && verb != "updated" || located
		case lower == "in" || lower == "from" && (verb == "removed" || verb == "deleted"):
			// In "added the version in a.json to b.md", the first is only a source.
			expected = located && !strings.Contains(strings.Join(words[i:], " "), " to ")
		case strings.Contains(" the a an new file files both also ", " "+lower+" "):
		case lower == "and":
			expected = expected && i > 0 && asFile(words[i-1]) != "" && !strings.HasSuffix(words[i-1], ",")
		case strings.Contains(" of for from with using by that as like ", " "+lower+" "):
			expected, located = false, false
		default:
			expected = false
		}
	}
	return files
}

// asFile returns the file that a word names, or "".
func asFile(word string) string {
	if _, target, isLink := strings.Cut(word, "]("); isLink {
		word = target
	}
	word, _, _ = strings.Cut(strings.TrimRight(strings.TrimLeft(word, `("'[`), `.,:)"']`), ":") // a line number may follow
	base := path.Base(word)
	product := strings.HasSuffix(word, ".js") && word == base && word[0] >= 'A' && word[0] <= 'Z' // a name such as Node.js
	ext := strings.ToLower(strings.TrimPrefix(path.Ext(base), "."))
	if listed("file-names", strings.ToLower(base)) || listed("extensions", ext) && len(base) > len(ext)+1 && !product && !strings.ContainsAny(word, "*<{") {
		return word
	}
	return ""
}
