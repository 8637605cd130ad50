package dolgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Limits bound one prompt, its subagents included. The model is warned at 80% of any of them.
// They are checked before each request, so the last one may overshoot. Zero means no limit.
type Limits struct {
	Turns   int     // zero means 100; negative means no limit
	Tokens  int     // input, cached or not, plus output
	Cost    float64 // US dollars
	Timeout time.Duration
}

const (
	defaultTurns = 100
	warnAt       = 0.8
)

// An outcome is how a prompt ends.
type outcome struct {
	reason Reason
	detail string
	err    error
}

func failed(err error) outcome {
	if known, ok := errors.AsType[*ModelError](err); ok && known.Kind == ErrorBudget {
		return outcome{ReasonBudget, known.Error(), err}
	}
	return outcome{ReasonError, err.Error(), err}
}

func interrupted(ctx context.Context) outcome {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return outcome{ReasonTimeout, "the deadline passed", ctx.Err()}
	}
	return outcome{ReasonCancelled, "the run was interrupted", ctx.Err()}
}

// fullest returns the limit of which the largest share is used.
func (r *runner) fullest() (share float64, reason Reason, limit func() string) {
	l, p := r.limits(), &r.session.prompt
	consider := func(used, most float64, why Reason, format string) {
		if most > 0 && used/most > share {
			share, reason, limit = used/most, why, func() string { return fmt.Sprintf(format, most) }
		}
	}
	// The calls of the last reply are paid for, so only time can keep them from running.
	if !r.session.round.open() {
		consider(float64(p.spend.Turns), float64(cmp.Or(l.Turns, defaultTurns)), ReasonMaxTurns, "%.0f turns")
		consider(float64(p.spend.Usage.Total()), float64(l.Tokens), ReasonBudget, "%.0f tokens")
		consider(p.spend.Cost.USD, l.Cost, ReasonBudget, "$%g")
	}
	if l.Timeout > 0 {
		consider(r.now().Sub(p.began).Seconds(), l.Timeout.Seconds(), ReasonTimeout, "%g seconds")
	}
	return share, reason, limit
}

func (r *runner) overLimit() *outcome {
	if share, reason, limit := r.fullest(); share >= 1 {
		return &outcome{reason: reason, detail: "the limit of " + limit() + " is reached"}
	}
	return nil
}

func (r *runner) nearLimit() string {
	if share, _, limit := r.fullest(); share >= warnAt && !r.session.prompt.warned {
		return "Over 80% of the limit of " + limit() + " is used. Finish now, and say what is left undone."
	}
	return ""
}

// withDeadline bounds a step by the time that the prompt has left.
func (r *runner) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.Limits.Timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, r.Limits.Timeout-r.now().Sub(r.session.prompt.began))
}

// limits are the agent's own, tightened for a subagent by what its caller has left.
func (r *runner) limits() Limits {
	l := r.Limits
	if r.inherited != nil {
		left := r.inherited()
		l.Turns, l.Tokens, l.Cost = tighter(l.Turns, left.Turns), tighter(l.Tokens, left.Tokens), tighter(l.Cost, left.Cost)
	}
	return l
}

func tighter[T int | float64](own, inherited T) T {
	if own <= 0 || inherited > 0 && inherited < own {
		return inherited
	}
	return own
}

// remaining is what the subagent of a call may spend in all, given what those beside it have
// spent so far. The deadline reaches it through its context.
func (r *runner) remaining(callID string) Limits {
	s, l := r.session, r.limits()
	spent := read(s, func() Spend {
		spent := s.prompt.spend
		for call := range s.round.unanswered() {
			if call.child != nil && call.ID != callID {
				spent = spent.Add(call.child.Info().Spend)
			}
		}
		return spent
	})
	left := Limits{Turns: cmp.Or(l.Turns, defaultTurns)}
	if left.Turns > 0 {
		left.Turns = max(left.Turns-spent.Turns, 1)
	}
	if l.Tokens > 0 {
		left.Tokens = max(l.Tokens-spent.Usage.Total(), 1)
	}
	if l.Cost > 0 {
		left.Cost = max(l.Cost-spent.Cost.USD, 1e-9)
	}
	return left
}

func (r *runner) result(why outcome) *Result {
	p := &r.session.prompt
	result := &Result{Session: r.session.id, Reason: why.reason, Text: p.text, Spend: p.spend, Detail: r.clean(why.detail)}
	if why.reason != ReasonDone && len(p.done) > 0 {
		result.Detail += "\nDone so far: " + p.done.String()
	}
	return result
}
