package dolgo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A runner is an agent that holds a session's lock. It knows nothing that the next runner needs.
type runner struct {
	Agent
	session *Session
	model   ModelInfo
	setup   *Setup
	tools   map[string]Tool

	moreMail bool  // admit left something in the inbox
	cause    error // behind the last stop or failure, for errors.Is

	// sent is when the last request left the middleware, whose waiting is not the model's time.
	sent atomic.Pointer[time.Time]
}

// hold calls work with a runner for the session, once it is locked and up to date.
func (a Agent) hold(ctx context.Context, s *Session, work func(*runner) error) error {
	r := &runner{Agent: a, session: s}
	if err := r.prepare(); err != nil {
		return err
	}
	storeCtx := context.WithoutCancel(ctx)
	unlock, err := s.store.Lock(storeCtx, s.id)
	if err != nil {
		return fmt.Errorf("session %s: %w", s.id, err)
	}
	defer unlock()

	seq := s.info.Seq
	if err := s.catchUp(storeCtx); err != nil {
		return err
	}
	if err := r.saveUnsaved(ctx, s.info.Seq != seq); err != nil {
		return err
	}
	return work(r)
}

// drive opens a prompt, runs the loop and reports how it ended.
func (a Agent) drive(ctx context.Context, s *Session, open func(*runner) error) (result Result, err error) {
	err = a.hold(ctx, s, func(r *runner) error {
		if err := open(r); errors.Is(err, errNoPrompt) {
			return err
		} else if err != nil {
			return r.abandon(&result, err)
		}
		if err := r.loop(ctx); err != nil {
			return r.abandon(&result, err)
		}
		if s.info.Status == StatusWaiting {
			result = *r.result(outcome{reason: ReasonWaiting, detail: "a call needs approval"})
		} else if result = *s.prompt.result; result.Reason == ReasonDone {
			result.Session = s.id // the log may come from a fork
			return nil
		}
		return &StopError{result, r.cause}
	})
	return result, err
}

// abandon reports a run whose end could not be logged. The prompt stays open.
func (r *runner) abandon(result *Result, err error) error {
	why := failed(fmt.Errorf("the session could not be saved: %w", err))
	if errors.Is(err, ErrSuspend) {
		why = outcome{reason: ReasonCancelled, detail: "the run was suspended"}
	}
	ended := r.result(why)
	*result = *ended
	r.emit(Event{Type: EventResult, Result: ended})
	return &StopError{*result, err}
}

// begin starts a prompt, after ending one that is still open.
func (r *runner) begin(ctx context.Context, input Event) error {
	for r.moreMail = true; r.moreMail || r.session.prompt.outcome != nil; {
		if s := r.session; s.prompt.outcome != nil {
			if err := r.stop(ctx, *s.prompt.outcome); err != nil {
				return err
			}
		} else if s.info.Status != StatusIdle {
			if err := r.stop(ctx, outcome{reason: ReasonCancelled, detail: "a new prompt took its place"}); err != nil {
				return err
			}
		}
		if err := r.admit(ctx); err != nil {
			return err
		}
	}
	r.cause = nil
	return r.append(ctx, r.withSetup(r.prepareInput(input))...)
}

var errNoPrompt = errors.New("the session has no prompt to go on with")

func (r *runner) reopen(ctx context.Context) error {
	s := r.session
	waiting := s.info.Status == StatusWaiting
	if s.prompt.outcome != nil && s.prompt.outcome.reason != ReasonDone {
		if err := r.stop(ctx, *s.prompt.outcome); err != nil {
			return err
		}
	}
	if err := r.admit(ctx); err != nil {
		return err
	}
	switch {
	case s.prompt.seq == 0:
		return errNoPrompt
	case s.info.Status == StatusWaiting: // unanswered: today's permissions get to judge it again
	case waiting, s.prompt.outcome != nil, s.prompt.result != nil && s.prompt.result.Reason == ReasonDone:
		return nil
	}
	return r.append(ctx, Event{Type: EventResume})
}

// admit moves the inbox into the log. It stops after a cancel, which must not touch what was
// sent later.
func (r *runner) admit(ctx context.Context) error {
	mail, err := r.session.store.Inbox(context.WithoutCancel(ctx), r.session.id)
	r.moreMail = false
	if err != nil || len(mail) == 0 {
		return err
	}
	if i := slices.IndexFunc(mail, func(e Event) bool { return e.Type == EventCancel }); i >= 0 {
		mail, r.moreMail = mail[:i+1], i+1 < len(mail)
	}
	from := 0
	for i, event := range mail {
		// A preface may read metadata, so what was set before a message joins the log first.
		if event.Type == EventInput && r.Preface != nil && i > 0 && mail[i-1].Type != EventInput {
			if err := r.append(ctx, mail[from:i]...); err != nil {
				return err
			}
			from = i
		}
		mail[i] = r.prepareMail(event)
	}
	return r.append(ctx, mail[from:]...)
}

// prepareMail makes an event from the inbox fit for the log. One that cannot be becomes an empty
// change of metadata, or it would block the inbox for ever.
func (r *runner) prepareMail(e Event) Event {
	switch {
	case e.Type == EventInput && (!blank(e.Text) || len(e.Images) > 0):
		return r.prepareInput(e)
	case e.Type == EventMeta, e.Type == EventReminder, e.Type == EventCancel, e.Type == EventApproval && e.Approval != nil:
		e.Text, e.Meta = r.clean(e.Text), r.cleanMeta(e.Meta)
		return e
	}
	return Event{Type: EventMeta, Posted: e.Posted}
}

func (r *runner) prepareInput(input Event) Event {
	notes := []string{input.Note}
	if r.Preface != nil {
		notes = append(notes, r.Preface(r.session, r.now()))
	}
	if r.setup.Schema != nil {
		notes = append(notes, "Give your final answer as JSON alone, fitting this schema: "+string(r.setup.Schema))
	}
	input.Text, input.Note = r.clean(input.Text), r.clean(strings.Join(slices.DeleteFunc(notes, blank), "\n"))
	if blank(input.Text) && len(input.Images) == 0 {
		input.Text = "[redacted]"
	}
	return input
}

// withSetup puts the setup ahead of event if it has changed, which saves an append.
func (r *runner) withSetup(event Event) []Event {
	if r.session.setup.equal(r.setup) {
		return []Event{event}
	}
	return []Event{{Type: EventSetup, Setup: r.setup}, event}
}

// number gives events their place in the log, and returns the session's info after them.
func (r *runner) number(events []Event) (SessionInfo, error) {
	info, now := r.session.info, stamp(r.now())
	for i := range events {
		events[i].Seq, events[i].Time = info.Seq+1, now
		info = info.after(&events[i])
	}
	// A log that the fold refuses could never be opened again.
	return info, r.session.check(&events[0])
}

// keepUnsaved holds on to the events that cost something to get.
func (s *Session) keepUnsaved(events []Event) {
	if e := events[0]; len(events) == 1 && (e.Type == EventReply || e.Type == EventToolResult) {
		s.unsaved = append(s.unsaved, e)
	}
}

// saveUnsaved appends what an earlier run of this process could not. If the log has moved on
// since, only the results that it still lacks are of use.
func (r *runner) saveUnsaved(ctx context.Context, moved bool) error {
	s := r.session
	unsaved := s.unsaved
	s.unsaved = nil
	var err error
	for _, e := range unsaved {
		if e.Type == EventReply && !moved || e.Type == EventToolResult && s.round.find(e.ToolResult.CallID) != nil {
			err = errors.Join(err, r.append(ctx, e))
		}
	}
	return err
}

func (r *runner) emit(event Event) {
	if r.OnEvent != nil {
		r.OnEvent(event)
	}
}

func (r *runner) now() time.Time {
	if r.Now != nil {
		return r.Now()
	}
	return time.Now()
}

func (r *runner) timed(event Event, began time.Time) Event {
	event.Millis = r.now().Sub(began).Milliseconds()
	return event
}

// clean makes text fit for the log: valid UTF-8, without secrets.
func (r *runner) clean(text string) string {
	text = validUTF8(text)
	if r.Redact != nil && text != "" {
		return r.Redact(text)
	}
	return text
}

func (r *runner) cleanMeta(meta map[string]string) map[string]string {
	if len(meta) == 0 {
		return nil
	}
	cleaned := make(map[string]string, len(meta))
	for key, value := range meta {
		cleaned[validUTF8(key)] = r.clean(value)
	}
	return cleaned
}

// interrupt ends the prompt of a cancelled run, unless the run is only suspended.
func (r *runner) interrupt(ctx context.Context) error {
	if suspended(ctx) {
		return ErrSuspend
	}
	return r.stop(ctx, interrupted(ctx))
}

func suspended(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrSuspend) }
