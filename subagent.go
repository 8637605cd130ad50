package dolgo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tool makes the agent a tool for another one, with the single argument "prompt". Each call runs
// in a child session in the caller's store, so it has a context of its own, can wait for
// approvals, and goes on after a crash. It spends from the caller's limits, and the caller's
// Permit and Redact apply on top of its own.
func (a Agent) Tool(name, description string) Tool {
	tool := NewTool(name, description, func(ctx context.Context, in struct {
		Prompt string `json:"prompt"`
	}) (Output, error) {
		input, err := NewInput(in.Prompt)
		if err != nil {
			return Output{}, Decline("%w", err)
		}
		inv := InvocationFrom(ctx)
		if inv == nil {
			result, err := a.Run(ctx, nil, in.Prompt)
			return Output{Text: result.Text}, err
		}
		return a.under(inv).runChild(ctx, inv, input)
	})
	tool.subagent, tool.Timeout = true, -1
	return tool
}

// childWaits is how a subagent's call ends while its own calls wait for a person.
type childWaits []Question

func (childWaits) Error() string { return "the subagent waits for approval" }

// childSeparator joins the ids of a subagent's call and of a call that the subagent makes.
const childSeparator = "~"

// under returns the agent bound by the run that calls it.
func (a Agent) under(inv *Invocation) Agent {
	parent, own := inv.run, a
	left := parent.remaining()
	a.Limits.Turns, a.Limits.Tokens = tighter(own.Limits.Turns, left.Turns), tighter(own.Limits.Tokens, left.Tokens)
	a.Limits.Cost = tighter(own.Limits.Cost, left.Cost)
	a.Redact = func(text string) string {
		if own.Redact != nil {
			text = own.Redact(text)
		}
		return parent.clean(text)
	}
	a.Permit = func(ctx context.Context, tool Tool, call Call) Decision {
		strictest := Decision{Verdict: Allow}
		for _, agent := range []Agent{parent.Agent, own} {
			if agent.Permit == nil {
				continue
			}
			if d := agent.Permit(ctx, tool, call); d.Verdict < strictest.Verdict {
				strictest = d
			}
		}
		return strictest
	}
	a.OnEvent = func(e Event) {
		if own.OnEvent != nil {
			own.OnEvent(e)
		}
		inv.emit(Event{Type: EventChild, Call: &inv.Call, Child: &e})
	}
	return a
}

func tighter[T int | float64](own, inherited T) T {
	if own <= 0 || inherited > 0 && inherited < own {
		return inherited
	}
	return own
}

func (a Agent) runChild(ctx context.Context, inv *Invocation, input Event) (Output, error) {
	child, err := inv.openChild(ctx)
	if err != nil {
		return Output{}, err
	}
	prefix := inv.Call.ID + childSeparator
	approvals := read(inv.Session, func() []Approval { return slices.Collect(maps.Values(inv.Session.round.approvals)) })
	err = a.hold(ctx, child, func(r *runner) error {
		if child.prompt.seq == 0 {
			if err := r.begin(ctx, input); err != nil {
				return err
			}
		}
		for _, approval := range approvals {
			var ours bool
			if approval.CallID, ours = strings.CutPrefix(approval.CallID, prefix); ours && child.round.asks(approval.CallID) {
				if err := r.append(ctx, Event{Type: EventApproval, Approval: &approval}); err != nil {
					return err
				}
			}
		}
		return r.loop(ctx)
	})
	inv.mu.Lock()
	inv.spend = child.info.Spend
	inv.mu.Unlock()
	if err != nil {
		return Output{}, err
	}

	if pending := child.Pending(); len(pending) > 0 {
		for i := range pending {
			pending[i].CallID = prefix + pending[i].CallID
		}
		return Output{}, childWaits(pending)
	}
	result := child.prompt.result
	if result.Reason == ReasonDone {
		return Output{Text: result.Text}, nil
	}
	return Output{IsError: true, Text: fmt.Sprintf("The subagent did not finish (%s): %s\n%s", result.Reason, result.Detail, result.Text)}, nil
}

// openChild returns the session of the call's subagent. Its id follows from the call, so a
// runner that takes over finds it again.
func (inv *Invocation) openChild(ctx context.Context) (*Session, error) {
	parent := inv.Session
	info := parent.Info()
	id := fmt.Sprintf("sub-%.10x", sha256.Sum256([]byte(info.ID+"\n"+inv.Call.ID)))
	child, err := OpenSession(ctx, parent.store, id)
	if errors.Is(err, ErrNotFound) {
		child, err = CreateSession(ctx, parent.store, SessionInfo{ID: id, Owner: info.Owner, Workspace: info.Workspace, Parent: info.ID})
	}
	if err != nil {
		return nil, err
	}
	child.parent = parent
	return child, nil
}
