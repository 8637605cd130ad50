package dolgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dolgo-agent/dolgo/internal/text"
)

const (
	defaultToolTimeout = 10 * time.Minute
	// stopGrace is how long an interrupted tool has to hand in what it has.
	stopGrace = 3 * time.Second
	// maxToolOutput caps a result's text, in bytes, once and for all as it enters the log.
	maxToolOutput = 100 << 10

	outcomeUnknown = "The call was interrupted, outcome unknown: it may have taken effect. Check before repeating it."
	notRun         = "The run stopped before this call; it did not run."

	// eventPutOff tells the loop that a call was suspended and is to run again. It goes no further.
	eventPutOff EventType = "put_off"
)

// A job is a call that has been judged. It runs unless it has a refusal or a question.
type job struct {
	*Invocation
	tool     Tool
	refusal  string
	question *Question
}

// judge decides whether a call may run.
func (r *runner) judge(ctx context.Context, call *openCall) job {
	s := r.session
	tool, known := r.tools[call.Name]
	approval := s.round.approvals[call.ID]
	j := job{tool: tool, Invocation: &Invocation{Session: s, Call: call.Call, Approved: approval.Allow, run: r}}
	switch {
	case call.started && !tool.subagent:
		j.refusal = outcomeUnknown
	case s.round.cut:
		j.refusal = "Not run: your reply was cut off at the token limit, so the call may be incomplete. Do less in one reply."
	case !known:
		j.refusal = fmt.Sprintf("There is no tool %q. The tools are: %s.", text.Head(call.Name, maxToolName),
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(r.tools)), ", "), "none"))
	case s.prompt.breaks[call.Name] >= maxBreaks:
		j.refusal = switchedOff(call.Name)
	case call.Malformed != "":
		j.refusal = "Not run: the arguments are not a valid JSON object: " + call.Malformed
	case approval.CallID != "" && !approval.Allow:
		j.refusal = strings.TrimSpace("The user denied this call. " + approval.Note)
	default:
		r.permit(ctx, &j)
	}
	return j
}

func (r *runner) permit(ctx context.Context, j *job) {
	if err := validate(j.tool.Schema, j.Call.Args); err != nil {
		j.refusal = fmt.Sprintf("Not run: the arguments do not fit the schema: %s\nSchema: %s",
			text.Clip(err.Error(), maxProblem), text.Clip(string(j.tool.Schema), 2*maxProblem))
		return
	}
	if r.Permit == nil {
		return
	}
	switch d := r.Permit(j.context(ctx), j.tool, j.Call); {
	case d.Verdict == Ask && !j.Approved:
		j.question = &Question{CallID: j.Call.ID, Call: j.Call, Reason: r.clean(d.Reason), Rules: d.Rules}
	case d.Verdict != Ask && d.Verdict != Allow:
		j.refusal = strings.TrimSpace("Denied. " + r.clean(d.Reason))
	}
}

// questions lists every open call that needs a person, so that all can be answered at once.
func (r *runner) questions(ctx context.Context) []Question {
	var questions []Question
	for _, call := range r.session.round.unanswered() {
		if j := r.judge(ctx, call); j.question != nil {
			if j.tool.Preview != nil {
				j.question.Preview = r.clean(j.tool.Preview(j.context(ctx), call.Args))
			}
			questions = append(questions, *j.question)
		}
	}
	return questions
}

func (j job) context(ctx context.Context) context.Context {
	return context.WithValue(ctx, invocationKey{}, j.Invocation)
}

// execute runs a call and relays exactly one last event, even if the tool never returns.
func (r *runner) execute(ctx context.Context, j job, events relay) {
	j.emit = events.send
	began := r.now()
	timeout := cmp.Or(j.tool.Timeout, defaultToolTimeout)
	callCtx := j.context(ctx)
	if timeout > 0 {
		var cancel context.CancelFunc
		callCtx, cancel = context.WithTimeout(callCtx, timeout)
		defer cancel()
	}
	var finished atomic.Bool
	finish := func(out Output, err error) {
		if finished.Swap(true) {
			return
		}
		if err != nil && ctx.Err() == nil && callCtx.Err() != nil {
			err = fmt.Errorf("the tool timed out after %v", timeout)
		}
		events.send(r.timed(r.ending(ctx, j, out, err), began))
	}
	defer context.AfterFunc(callCtx, func() {
		time.AfterFunc(stopGrace, func() { finish(Output{}, callCtx.Err()) })
	})()
	defer func() {
		if cause := recover(); !finished.Load() {
			finish(Output{}, fmt.Errorf("the tool panicked: %v", cause))
		}
	}()

	run := func(ctx context.Context, call Call) (Output, error) { return j.tool.Run(ctx, call.Args) }
	for _, around := range slices.Backward(r.AroundTool) {
		run = around(run)
	}
	finish(run(callCtx, j.Call))
}

// ending turns what a tool returned into the call's last event.
func (r *runner) ending(ctx context.Context, j job, out Output, err error) Event {
	result := &ToolResult{CallID: j.Call.ID, Name: j.Call.Name}
	var waiting childWaits
	switch {
	case errors.As(err, &waiting):
		return Event{Type: EventWaiting, Pending: waiting}
	case err != nil && suspended(ctx) && (j.tool.ReadOnly || j.tool.subagent):
		return Event{Type: eventPutOff}
	case err != nil && ctx.Err() != nil:
		out.IsError, out.Text = true, strings.TrimSpace(out.Text+"\n"+outcomeUnknown)
	case err != nil:
		out.IsError, out.Text, result.Broken = true, strings.TrimSpace(out.Text+"\n"+err.Error()), isBreakage(err)
	}

	result.IsError = out.IsError
	for _, image := range out.Images {
		if checked, err := NewImage(image.Data); err != nil {
			out.Text += fmt.Sprintf("\n[an image was left out: %v]", err)
		} else {
			result.Images = append(result.Images, checked)
		}
	}
	// Masking comes first, so that a cut cannot leave half a secret.
	result.Text, result.Display = text.Clip(r.clean(out.Text), maxToolOutput), text.Clip(r.clean(out.Display), maxToolOutput)
	if blank(result.Text) {
		result.Text = "(no output)"
	}
	event := Event{Type: EventToolResult, ToolResult: result}
	j.attach(&event)
	return event
}

func errorResult(call Call, why string) Event {
	return Event{Type: EventToolResult, ToolResult: &ToolResult{CallID: call.ID, Name: call.Name, Output: Output{Text: why, IsError: true}}}
}

// A relay carries events from running tools to the loop's goroutine. Once it is closed, what an
// abandoned tool sends is dropped.
type relay struct {
	events chan Event
	closed chan struct{}
}

func newRelay() relay { return relay{make(chan Event), make(chan struct{})} }

func (r relay) send(event Event) {
	select {
	case r.events <- event:
	case <-r.closed:
	}
}

func (r relay) next() Event { return <-r.events }

func (r relay) close() { close(r.closed) }
