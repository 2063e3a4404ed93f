package redact

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed words.txt
var wordsFile string

// A class is a set of the kinds of word that words.txt lists.
type class uint32

const (
	passwordWord class = 1 << iota
	weakPasswordWord
	tokenWord
	weakTokenWord
	pluralWord
	loginWord
	connectWord
	callWord
	secretKeyWord
	publicWord
	upstreamWord
	switchWord
	neutralWord
	aboutWord
	valueWord
	schemeWord
	keyword
	placeholderWord
	proseWord
	suffixWord

	secretWords  = passwordWord | weakPasswordWord | tokenWord | weakTokenWord
	callWords    = loginWord | connectWord | callWord
	tellingWords = secretWords | pluralWord | callWords
)

// classNames are the names in words.txt, in the order of the constants.
const classNames = "password weak-password token weak-token plural login connect call secret-key public upstream switch neutral about value scheme keyword placeholder prose suffix"

type vocabulary struct {
	classes map[string]class
	endings [256][]string // the words that also count at the end of a longer one, by their last byte
}

var builtinWords = sync.OnceValue(func() *vocabulary {
	v := &vocabulary{classes: make(map[string]class, 512)}
	byName := map[string]class{}
	for i, name := range strings.Fields(classNames) {
		byName[name] = 1 << i
	}
	for row := range rows(wordsFile) {
		for _, word := range row[1:] {
			word, isEnding := strings.CutPrefix(word, "*")
			v.classes[word] |= byName[row[0]]
			if last := word[len(word)-1]; isEnding {
				v.endings[last] = append(v.endings[last], word)
			}
		}
	}
	return v
})

// classOf returns the classes of a word in any letter case.
func classOf(word string) class {
	return lookUp(word, true)
}

// listedClass is like classOf, but does not go by a word's ending: a monkey is no key.
func listedClass(word string) class { return lookUp(word, false) }

func lookUp(word string, byEnding bool) class {
	var buf [32]byte
	if len(word) > len(buf) || word == "" {
		return 0
	}
	lower := buf[:len(word)]
	for i := range lower {
		if lower[i] = word[i]; isUpper(word[i]) {
			lower[i] += 'a' - 'A'
		}
	}
	v := builtinWords()
	c, listed := v.classes[string(lower)]
	if !listed && byEnding {
		for _, ending := range v.endings[lower[len(lower)-1]] {
			if n := len(lower) - len(ending); n > 0 && string(lower[n:]) == ending {
				c |= v.classes[ending] & secretWords
			}
		}
	}
	return c
}

// A meaning is what a name says about its value. The zero meaning says nothing.
type meaning struct {
	kind   string // the type of secret: password or token
	weak   bool   // the name has ordinary uses too, so only the value can tell
	short  bool   // the name is short for password, which it means if something is assigned to it
	plural bool   // the value is a list or a block of secrets
	login  bool   // the name is that of a function that takes a password
}

const maxName = 128

// meaningOf reads a name such as DB_PASSWORD, apiKey or client-key-data. Its last telling
// word decides, unless the words around that one say otherwise.
func meaningOf(name string) meaning {
	if len(name) > maxName {
		return meaning{}
	}
	var buf [16]string
	words := splitWords(name, buf[:0])
	if len(words) > 1 && listedClass(name)&(passwordWord|tokenWord) != 0 { // passWord, github-oauth
		words = append(words[:0], name)
	}
	weak := false
	for i := len(words) - 1; i >= 0; i-- {
		c := classOf(words[i])
		if c&tellingWords == 0 {
			// Vault's secret_id is the one id that is a secret.
			if c&aboutWord != 0 && (i == 0 || !strings.EqualFold(words[i-1]+words[i], "secretid")) {
				return meaning{}
			}
			weak = weak || c&neutralWord == 0 && !isDigit(words[i][0])
			continue
		}
		var before class
		if i > 0 {
			before = classOf(words[i-1])
		}
		// page_token is no secret, and usePassword seldom is, but cache_password is one.
		isPassword := c&(passwordWord|weakPasswordWord) != 0
		switch {
		case !isPassword && !strings.EqualFold(words[i], "secret") && (before&publicWord != 0 || strings.EqualFold(words[0], "public")):
			return meaning{}
		case before&switchWord != 0 && (i == 1 || !isPassword) && c&(secretWords|pluralWord) != 0:
			return meaning{kind: "token", weak: true}
		case c&passwordWord != 0:
			return meaning{kind: "password", weak: weak}
		case c&tokenWord != 0, strings.EqualFold(words[i], "key") && before&secretKeyWord != 0:
			return meaning{kind: "token", weak: weak}
		case isPassword:
			// DB_PASS is a password, but a pass may also be a compiler's, or a verb.
			return meaning{kind: "password", weak: weak || name != strings.ToUpper(name), short: !weak && isShortForPassword(words[i])}
		case c&pluralWord != 0:
			return meaning{kind: "token", weak: true, plural: !weak}
		case c&weakTokenWord != 0 && !weak:
			return meaning{kind: "token", weak: true}
		case c&callWords != 0 && i >= len(words)-2 && !hasWord(name, passwordWord|tokenWord):
			return meaning{kind: "password", weak: true, login: true}
		}
		weak = true
	}
	return meaning{}
}

// isShortForPassword tells pwd, dbpass and adminpw from pin, community and bypass.
func isShortForPassword(word string) bool {
	word = strings.ToLower(word)
	if word == "pin" || word == "community" {
		return false
	}
	return listedClass(word) != 0 || strings.HasPrefix(word, "db") || len(word) > 4 && !strings.HasSuffix(word, "pass")
}

// hasWord reports whether any word of s has one of the classes.
func hasWord(s string, classes class) bool {
	var buf [16]string
	return slices.ContainsFunc(splitWords(s, buf[:0]), func(word string) bool { return listedClass(word)&classes != 0 })
}

// secretKind returns the type of secret that goes by this name, or "". weak also admits
// names that have ordinary uses, such as key.
func secretKind(name string, weak bool) string {
	if m := meaningOf(name); !m.login && (weak || !m.weak || m.short && len(splitWords(name, nil)) > 1) {
		return m.kind
	}
	return ""
}
