// Command redaction measures the redactor on source trees, in both directions.
//
//	go run ./test/redaction [-list] DIR...            redactions per million lines
//	go run ./test/redaction -plant [-list] DIR...     recall of secrets planted in config files
//	go run ./test/redaction -gitleaks REPORT [-list]  recall of what "gitleaks dir DIR -r REPORT" found
//
// Each file is redacted on its own, as if a tool had returned it to a model.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"tattle/internal/capture/redact"
	"tattle/internal/event"
)

const maxFileSize = 512 << 10

var (
	list   = flag.Bool("list", false, "print each redacted line, or with -plant each line that leaked")
	plant  = flag.Bool("plant", false, "replace the values of secret settings in config files, and count those that are redacted")
	report = flag.String("gitleaks", "", "count the findings of this JSON report that are redacted")

	configFile = regexp.MustCompile(`\.(ya?ml|json|toml|ini|cfg|conf|properties|xml|tf|tfvars|env)$|/\.env|Dockerfile`)
	// setting matches a line that sets a secret. Its group is the value.
	setting = regexp.MustCompile(`(?im)(?:password|passwd|[_.-]pass|secret|token|api_?key|secret_?key|access_?key)["']?(?: *[:=] *["']?|>)([\w!@%+/.-][^\s"'<]*)(?:["'],?|</[\w:.-]+>)?\r?$`)
)

type tally struct{ lines, redactions, planted, leaked int }

func main() {
	flag.Parse()
	if *report != "" {
		if err := compare(*report); err != nil {
			log.Fatal(err)
		}
		return
	}
	var total tally
	for _, dir := range flag.Args() {
		err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() || strings.Contains(path, "/.git/") {
				return err
			}
			data, err := os.ReadFile(path)
			if err != nil || len(data) > maxFileSize || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
				return err
			}
			if !*plant {
				total.count(path, string(data))
			} else if configFile.MatchString(path) {
				total.plant(path, string(data))
			}
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	if *plant {
		fmt.Printf("%d of %d planted secrets were redacted\n", total.planted-total.leaked, total.planted)
	} else {
		fmt.Printf("%d of %d lines were redacted: %.0f per million\n", total.redactions, total.lines, 1e6*float64(total.redactions)/float64(max(total.lines, 1)))
	}
}

func redacted(text string) string {
	r, err := redact.New(redact.Options{Key: []byte("key")})
	if err != nil {
		log.Fatal(err)
	}
	e := &event.Event{Kind: event.Model, Text: text}
	r.Redact(e, nil)
	return e.Text
}

func compare(report string) error {
	data, err := os.ReadFile(report)
	if err != nil {
		return err
	}
	var findings []struct{ File, Secret string }
	if err := json.Unmarshal(data, &findings); err != nil {
		return fmt.Errorf("%s: %w", report, err)
	}
	leaked := 0
	for _, f := range findings {
		text, err := os.ReadFile(f.File)
		if err != nil {
			return err
		}
		if strings.Contains(redacted(string(text)), f.Secret) {
			if leaked++; *list {
				fmt.Printf("%s\t%.60q\n", f.File, f.Secret)
			}
		}
	}
	fmt.Printf("%d of %d findings were redacted\n", len(findings)-leaked, len(findings))
	return nil
}

// count counts the lines that have a placeholder after redaction.
func (t *tally) count(path, text string) {
	t.lines += strings.Count(text, "\n")
	rest := text // what follows the last line of the result that is also in the original
	for line := range strings.Lines(redacted(text)) {
		before, _, ok := strings.Cut(line, "[secret:")
		if i := strings.Index(rest, line); !ok && i >= 0 || i == 0 {
			rest = rest[i+len(line):]
			continue
		}
		if !ok {
			continue
		}
		t.redactions++
		was, after, _ := strings.Cut(strings.TrimPrefix(rest, before), "\n")
		if rest = after; *list {
			fmt.Printf("%s\t%s«%.60s\n", path, strings.TrimSpace(before[max(0, len(before)-60):]), was)
		}
	}
}

// plant puts a new secret in the place of each setting's value, one at a time.
func (t *tally) plant(path, text string) {
	for _, m := range setting.FindAllStringSubmatchIndex(text, 5) {
		secret := madeUp(t.planted)
		t.planted++
		if strings.Contains(redacted(text[:m[2]]+secret+text[m[3]:]), secret[len(secret)-6:]) {
			t.leaked++
			if *list {
				fmt.Printf("%s\t%s%s\n", path, strings.TrimSpace(text[strings.LastIndexByte(text[:m[2]], '\n')+1:m[2]]), secret)
			}
		}
	}
}

// madeUp returns, in turn, a random token, hex, a password with digits and a symbol, and plain words.
func madeUp(n int) string {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	of := func(alphabet string, size int) (s string) {
		for range size {
			s += string(alphabet[random.IntN(len(alphabet))])
		}
		return s
	}
	words := []string{"maple", "otter", "quartz", "violin", "harbor", "pickle", "tundra", "walnut"}
	word := func() string { return words[random.IntN(len(words))] }
	switch n % 4 {
	case 0:
		return of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 24)
	case 1:
		return of("0123456789abcdef", 32)
	case 2:
		first := word()
		return strings.ToUpper(first[:1]) + first[1:] + of("!#$&@", 1) + of("0123456789", 3)
	}
	return word() + word()
}
