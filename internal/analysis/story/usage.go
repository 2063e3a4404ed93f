package story

import "tattle/internal/event"

// A UsageTotal is a running total of tokens and their cost. The zero value is empty.
type UsageTotal struct {
	tokens   event.Usage
	usd      float64
	unpriced bool
}

// Add counts the usage of one turn, or any sum of turns.
func (b *UsageTotal) Add(u event.Usage) {
	b.tokens.Input += u.Input
	b.tokens.Output += u.Output
	b.tokens.CacheRead += u.CacheRead
	b.tokens.CacheWrite += u.CacheWrite
	if u.CostUSD != nil {
		b.usd += *u.CostUSD
	}
	b.unpriced = b.unpriced || lacksPrice(u)
}

// Total returns the sum. It has a cost only if everything that was added had one.
func (b UsageTotal) Total() event.Usage {
	total := b.tokens
	if !b.unpriced {
		total.CostUSD = new(b.usd)
	}
	return total
}

func lacksPrice(u event.Usage) bool { return u.CostUSD == nil && u.Input+u.Output > 0 }
