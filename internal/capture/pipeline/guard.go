package pipeline

import "tattle/internal/event"

// guardRefusals holds the calls that the keeper's guard has refused. The keeper records each,
// and the eBPF sensor then sees the same call fail, which the ptrace sensor does not. Dropping
// that second event makes the record the same under both.
type guardRefusals map[actionKey]int

// absorb reports whether e is the sensor's event for a refusal that is already recorded.
func (g guardRefusals) absorb(e *event.Event) bool {
	if e.Kind != event.File || e.Error != "EPERM" {
		return false
	}
	key := actionKey{proc: e.Proc, op: e.Op, target: e.Target}
	if e.Detail == event.DetailGuarded {
		if len(g) >= maxActions {
			clear(g)
		}
		g[key]++
		return false
	}
	if g[key] == 0 {
		return false
	}
	if g[key]--; g[key] == 0 {
		delete(g, key)
	}
	return true
}
