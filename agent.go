package dolgo

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"
)

// An Agent is a model with instructions and tools. It holds no state: one Agent can run many
// sessions at once, and a copy with a field changed is another Agent. Only Model is required.
type Agent struct {
	Model    Model
	System   string
	Tools    []Tool
	Sampling Sampling
	// Schema, if set, is a JSON Schema that the answer must fit. See also [RunAs].
	Schema json.RawMessage

	Limits Limits
	// MaxRetries is how often a failed request is tried again. Zero means 3; negative means never.
	MaxRetries int
	// Sequential runs one call at a time, read-only ones too.
	Sequential bool
	// Window keeps the history inside the model's context window. Nil sends all of it.
	Window Window

	// Permit judges each call whose arguments fit, before it runs. It may be asked about a call
	// more than once; a denial outranks an earlier approval. Nil allows all.
	Permit func(ctx context.Context, tool Tool, call Call) Decision
	// Redact masks secrets in prompts and tool output before they enter the log.
	Redact func(string) string
	// Preface returns a note to send ahead of each user message, such as the time. Unlike a change
	// to System, it keeps the prompt cache warm.
	Preface func(s *Session, now time.Time) string

	// AroundModel and AroundTool wrap each attempt and each call; the first is the outermost.
	AroundModel []func(next ModelFunc) ModelFunc
	AroundTool  []func(next ToolFunc) ToolFunc
	// OnEvent receives every event, a stored one once it is durable. It is called on the
	// goroutine that runs the agent, which waits for it.
	OnEvent func(Event)
	// Now is the clock. Nil means time.Now.
	Now func() time.Time

	inherited func() Limits // for a subagent, what its caller has left
}

// ErrSuspend, as the cause of a cancelled context, interrupts the current step but leaves the
// prompt open, so that another runner goes on with it. Any other cause ends the prompt.
var ErrSuspend = errors.New("suspended")

// Run gives the agent a prompt and runs until it has answered or is stopped. The error is nil
// only if the result is done; once the run has begun it is a [*StopError]. An earlier prompt that
// is still open is cancelled first. A nil session stands for a new one in memory.
func (a Agent) Run(ctx context.Context, s *Session, prompt string, images ...Image) (Result, error) {
	input, err := NewInput(prompt, images...)
	if err != nil {
		return Result{}, err
	}
	if s == nil {
		s = NewSession()
	}
	return a.drive(ctx, s, func(r *runner) error { return r.begin(ctx, input) })
}

// Stream is [Agent.Run] as a sequence of events. The last event is the result, or says that the
// run waits; Run's error, if any, follows it. Leaving the loop early cancels the prompt.
func (a Agent) Stream(ctx context.Context, s *Session, prompt string, images ...Image) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		agent, listening := a, true
		agent.OnEvent = func(e Event) {
			if a.OnEvent != nil {
				a.OnEvent(e)
			}
			if listening = listening && yield(e, nil); !listening {
				cancel()
			}
		}
		if _, err := agent.Run(ctx, s, prompt, images...); err != nil && listening {
			yield(Event{}, err)
		}
	}
}

// Resume goes on with a prompt that has had its approvals, or, with fresh limits, one that was
// stopped or whose runner died. If the last prompt is done, it returns that result again.
func (a Agent) Resume(ctx context.Context, s *Session) (Result, error) {
	return a.drive(ctx, s, func(r *runner) error { return r.reopen(ctx) })
}

// Work does what the session has to do, in its log or its inbox, until it is idle or waits for a
// person. Unlike [Agent.Resume] it never reopens a stopped prompt, and its error is only for
// work left undone: the store failed, the session is busy, or the run was suspended.
func (a Agent) Work(ctx context.Context, s *Session) error {
	return a.hold(ctx, s, func(r *runner) error { return r.loop(ctx) })
}

// Step does the one next thing and appends what happened. It reports whether there may be more
// to do. [Agent.Work] is a loop over it.
func (a Agent) Step(ctx context.Context, s *Session) (more bool, err error) {
	err = a.hold(ctx, s, func(r *runner) (err error) {
		more, err = r.step(ctx)
		return err
	})
	return more, err
}

// Compact has the agent's Window shrink the history now. It returns nil if nothing could go.
func (a Agent) Compact(ctx context.Context, s *Session) (edit *Edit, err error) {
	if a.Window == nil {
		return nil, errors.New("the agent has no Window to compact with")
	}
	err = a.hold(ctx, s, func(r *runner) (err error) {
		if s.round.open() {
			return errors.New("the session has calls without a result; finish or cancel the prompt first")
		}
		view := r.view()
		view.Force = true
		if edit, err = a.Window.Fit(ctx, view); err != nil || edit == nil {
			return err
		}
		edit.Manual = true
		return r.append(ctx, Event{Type: EventEdit, Edit: edit})
	})
	return edit, err
}
