// Package price says what a model's tokens cost, from a dated table that the
// user can override.
package price

import (
	"regexp"
	"strings"

	"tattle/internal/event"
)

// A Table holds prices by model. It is safe for concurrent use.
type Table struct {
	own map[string]price // the user's, which go before the built-in ones
}

// rates are US dollars for a million tokens. A missing cache rate falls back to
// the next more general one.
type rates struct {
	Input          *float64 `yaml:"input"`
	Output         *float64 `yaml:"output"`
	CacheRead      *float64 `yaml:"cache_read"`
	CacheWrite     *float64 `yaml:"cache_write"`
	CacheWriteHour *float64 `yaml:"cache_write_1h"`
}

type price struct {
	Rates rates `yaml:",inline"`
	// Long applies to the whole of a request with more than Above input tokens.
	Long *struct {
		Above int64 `yaml:"above"`
		Rates rates `yaml:",inline"`
	} `yaml:"long"`
}

// Cost prices the usage of one response. Sums of responses must be priced one by
// one, as long requests cost more. An unknown model has no cost, which is not a
// cost of zero.
func (t *Table) Cost(model string, u event.Usage) (usd float64, known bool) {
	names := spellings(model)
	for _, layer := range []map[string]price{t.own, builtIn()} {
		for _, name := range names {
			if p, ok := layer[name]; ok {
				return p.cost(u), true
			}
		}
	}
	return 0, false
}

func (p price) cost(u event.Usage) float64 {
	r := p.Rates
	if p.Long != nil && u.Input > p.Long.Above {
		r = p.Long.Rates
	}
	hour := min(u.CacheWriteHour, u.CacheWrite)
	return (charge(u.Input-u.CacheRead-u.CacheWrite, r.Input) +
		charge(u.Output, r.Output) +
		charge(u.CacheRead, r.CacheRead, r.Input) +
		charge(u.CacheWrite-hour, r.CacheWrite, r.Input) +
		charge(hour, r.CacheWriteHour, r.CacheWrite, r.Input)) / 1e6
}

// charge applies the first rate that is set.
func charge(tokens int64, choices ...*float64) float64 {
	for _, rate := range choices {
		if rate != nil {
			return float64(max(tokens, 0)) * *rate
		}
	}
	return 0
}

// decorations are what clouds, gateways and snapshots add to a model's name.
// Nothing else is taken off: gpt-5-mini is not gpt-5.
var decorations = []*regexp.Regexp{
	regexp.MustCompile(`^.*/`),
	regexp.MustCompile(`^([a-z-]+\.)?(anthropic|openai)\.`),
	regexp.MustCompile(`-v\d+(:\d+)?$`),
	regexp.MustCompile(`([-@]\d{8}|-\d{4}-\d\d-\d\d|-00\d|[-:@]latest)$`),
}

// spellings returns the keys to try for a model, the most exact first.
func spellings(model string) []string {
	model = strings.ToLower(model)
	names := []string{key(model)}
	for _, decoration := range decorations {
		model = decoration.ReplaceAllString(model, "")
		names = append(names, key(model))
	}
	return names
}

// key makes claude-opus-4.5 and claude-opus-4-5 one name.
func key(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}
