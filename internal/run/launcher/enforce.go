//go:build linux

package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"tattle/internal/analysis/attribution"
	"tattle/internal/analysis/price"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
)

// newGuard plans the run's confinement, if it is to have any, and puts the policy
// in force into the config that the run will keep.
func newGuard(o *Options, argv []string, workspace string) (*sandbox.Guard, error) {
	if !o.Enforce {
		return nil, nil
	}
	if b := o.Config.Policy.Budget; (b.USD > 0 || b.Tokens > 0) && o.Tap == protocol.Off {
		return nil, errors.New("cannot enforce budget: with --tap off no token is counted")
	}
	store, err := ownStore(o)
	if err == nil {
		err = os.MkdirAll(store, 0o700) // only what exists can be made read-only
	}
	if err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	home, _ := os.UserHomeDir()
	roots := policy.Roots{Home: resolved(home), Workspace: resolved(workspace)}
	cfg := *o.Config
	cfg.Policy = sandbox.WithBuiltin(cfg.Policy, roots, argv)
	g, err := sandbox.New(sandbox.Options{Policy: cfg.Policy, Roots: roots, Own: append([]string{store}, o.ConfigFiles...), OuterNetwork: o.Guest})
	if err != nil {
		return nil, err
	}
	cfg.Policy = g.Policy()
	o.Config = &cfg
	return g, nil
}

// keepBudget ends the run when its budget is spent, or can no longer be counted.
func (r *Run) keepBudget() {
	if r.budget == (config.Budget{}) || r.Journal == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watch sync.WaitGroup
	var reason string
	r.stopBudget = func() {
		cancel()
		if watch.Wait(); reason != "" {
			r.notice("the run was ended: " + reason)
		}
	}
	watch.Go(func() {
		if reason = AwaitSpent(ctx, r.Journal, r.budget); reason != "" {
			r.command.guard.End(termGrace)
		}
	})
}

// AwaitSpent says why a run must end, or returns "" once parent does.
func AwaitSpent(parent context.Context, run *journal.Run, budget config.Budget) (reason string) {
	ctx := parent
	if budget.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(budget.Time))
		defer cancel()
	}
	if budget.USD > 0 || budget.Tokens > 0 {
		reason = countTokens(ctx, run, budget)
	} else {
		<-ctx.Done()
	}
	switch {
	case parent.Err() != nil:
		return ""
	case ctx.Err() != nil:
		return fmt.Sprintf("its budget of %v is spent", time.Duration(budget.Time))
	}
	return reason
}

func countTokens(ctx context.Context, run *journal.Run, budget config.Budget) (reason string) {
	const blind = "its budget can no longer be counted, as "
	prices, err := price.Load("")
	if err != nil {
		return blind + err.Error()
	}
	limits := policy.New(config.Policy{Budget: budget}, policy.Roots{})
	var usd float64
	var tokens int64
	asked := map[int]string{}
	for e, err := range run.Follow(ctx, nil) {
		switch {
		case err != nil:
			return blind + err.Error()
		case ctx.Err() != nil:
			return ""
		case e.Kind == event.Gap && e.Op == event.Unread && attribution.HidesModel(e):
			return blind + "a connection to " + cmp.Or(e.Host, e.Target) + " could not be read"
		case e.Kind != event.Model:
			continue
		}
		model := cmp.Or(e.Target, asked[e.Exchange]) // a response need not name its model
		if asked[e.Exchange] = model; e.Usage == nil {
			continue
		}
		cost, known := prices.Cost(model, *e.Usage)
		if !known && budget.USD > 0 {
			return blind + "the model " + model + " has no price"
		}
		usd, tokens = usd+cost, tokens+e.Usage.Input+e.Usage.Output
		if b := limits.Spent(usd, tokens, 0); b != nil {
			return "its budget is spent: " + b.Reason
		}
	}
	return blind + "the recorder stopped"
}
