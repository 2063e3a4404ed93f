package story

import "tattle/internal/event"

// A Bill adds up what models were used for. The zero value is empty.
type Bill struct {
	tokens   event.Usage
	usd      float64
	unpriced bool
}

// Add counts one turn, or any sum of turns.
func (b *Bill) Add(u event.Usage) {
	b.tokens.Input += u.Input
	b.tokens.Output += u.Output
	b.tokens.CacheRead += u.CacheRead
	b.tokens.CacheWrite += u.CacheWrite
	if u.CostUSD != nil {
		b.usd += *u.CostUSD
	}
	b.unpriced = b.unpriced || lacksPrice(u)
}

// Total has a cost only if all that was added had one.
func (b Bill) Total() event.Usage {
	total := b.tokens
	if !b.unpriced {
		total.CostUSD = new(b.usd)
	}
	return total
}

func lacksPrice(u event.Usage) bool { return u.CostUSD == nil && u.Input+u.Output > 0 }
