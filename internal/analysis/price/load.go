package price

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// maxFile bounds the user's file.
const maxFile = 256 << 10

//go:embed prices.yaml
var builtInFile []byte

// builtIn is read when a model is first priced, which many runs never need.
var builtIn = sync.OnceValue(func() map[string]price {
	f, err := parse(builtInFile)
	if err != nil {
		panic(err) // it is embedded, and every test reads it
	}
	return f.Models
})

type file struct {
	Date   string           `yaml:"date"` // for people: when the prices were current
	Models map[string]price `yaml:"models"`
}

// Load returns the built-in prices under those of the file at override. With no
// override it reads tattle/models/prices.yaml in the user's config directory. A
// file that does not exist is no error.
func Load(override string) (*Table, error) {
	t := new(Table)
	if override == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return t, nil // no home, so no file
		}
		override = filepath.Join(dir, "tattle", "models", "prices.yaml") // tattle/*.yaml is config
	}
	own, err := read(override)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return nil, fmt.Errorf("prices in %s: %w", override, err)
	}
	t.own = own.Models
	return t, nil
}

func read(path string) (*file, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("the file is over the limit of %d KiB", maxFile>>10)
	}
	return parse(text)
}

func parse(text []byte) (*file, error) {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if err := checkDepth(text); err != nil {
		return nil, err
	}
	var f file
	if err := yaml.UnmarshalWithOptions(text, &f, yaml.Strict()); err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	models := make(map[string]price, len(f.Models))
	for _, name := range slices.Sorted(maps.Keys(f.Models)) {
		p := f.Models[name]
		if err := p.check(); err != nil {
			return nil, fmt.Errorf("model %q: %w", name, err)
		}
		if _, twice := models[key(name)]; twice {
			return nil, fmt.Errorf("model %q is listed twice, in different spellings", name)
		}
		models[key(name)] = p
	}
	f.Models = models
	return &f, nil
}

// checkDepth runs first, because the parser's cost is quadratic in the depth.
func checkDepth(text []byte) error {
	const deepest = 4 // the file, its models, a model, and long
	depth := 0
	for _, t := range lexer.Tokenize(string(text)) {
		switch t.Type {
		case token.MappingStartType:
			depth++
		case token.MappingEndType:
			depth--
		case token.SequenceStartType, token.SequenceEntryType, token.MappingKeyType:
			depth = deepest + 1
		}
		if depth > deepest {
			return fmt.Errorf("line %d: expected models by name, as in {models: {NAME: {input: 1, output: 5}}}", t.Position.Line)
		}
	}
	return nil
}

func (p price) check() error {
	if p.Long != nil {
		if p.Long.Above <= 0 {
			return errors.New("long: give the number of input tokens at which it starts, as above")
		}
		if err := p.Long.Rates.check(); err != nil {
			return fmt.Errorf("long: %w", err)
		}
	}
	return p.Rates.check()
}

func (r rates) check() error {
	if r.Input == nil || r.Output == nil {
		return errors.New("give both input and output, in US dollars for a million tokens")
	}
	for _, rate := range []*float64{r.Input, r.Output, r.CacheRead, r.CacheWrite, r.CacheWriteHour} {
		if rate != nil && (*rate < 0 || math.IsNaN(*rate) || math.IsInf(*rate, 0)) {
			return fmt.Errorf("%v is not a price", *rate)
		}
	}
	return nil
}
