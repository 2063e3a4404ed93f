// Package price says what a model's tokens cost, from a dated table that the
// user can override.
package price

import (
	"regexp"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
)

// A Table holds prices by model. It is safe for concurrent use.
type Table struct {
	user map[string]price // from the user's file; these override the built-in prices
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

// Cost returns the price of one response's usage. Price responses one by one, never their
// sum, because a long request has higher rates. For a model that is not in the table,
// known is false, which must not be shown as a cost of zero.
func (t *Table) Cost(model string, u event.Usage) (usd float64, known bool) {
	names := candidateKeys(model)
	for _, prices := range []map[string]price{t.user, builtIn()} {
		for _, name := range names {
			if p, ok := prices[name]; ok {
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
	return (costAtFirstRate(u.Input-u.CacheRead-u.CacheWrite, r.Input) +
		costAtFirstRate(u.Output, r.Output) +
		costAtFirstRate(u.CacheRead, r.CacheRead, r.Input) +
		costAtFirstRate(u.CacheWrite-hour, r.CacheWrite, r.Input) +
		costAtFirstRate(hour, r.CacheWriteHour, r.CacheWrite, r.Input)) / 1e6
}

// costAtFirstRate multiplies tokens by the first of choices that is set.
func costAtFirstRate(tokens int64, choices ...*float64) float64 {
	for _, rate := range choices {
		if rate != nil {
			return float64(max(tokens, 0)) * *rate
		}
	}
	return 0
}

// nameAffixes match the prefixes and suffixes that clouds, gateways and snapshots add to a
// model's name. Nothing else is removed: gpt-5-mini is not gpt-5.
var nameAffixes = []func() *regexp.Regexp{
	lazyregexp.New(`^.*/`),
	lazyregexp.New(`^([a-z-]+\.)?(anthropic|openai)\.`),
	lazyregexp.New(`-v\d+(:\d+)?$`),
	lazyregexp.New(`([-@]\d{8}|-\d{4}-\d\d-\d\d|-00\d|[-:@]latest)$`),
}

// candidateKeys returns the keys to try for a model, the most exact first.
func candidateKeys(model string) []string {
	model = strings.ToLower(model)
	names := []string{modelKey(model)}
	for _, affix := range nameAffixes {
		model = affix().ReplaceAllString(model, "")
		names = append(names, modelKey(model))
	}
	return names
}

// modelKey normalizes a model's name, so that Claude-Opus-4.5 and claude-opus-4-5 are equal.
func modelKey(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}
