package dolgo

// This file is the agent loop.
//
//	log --fold--> state --> what is next: ask the model | run calls | wait | stop
//	 ^                                        |               |
//	 +---------------- append ----------------+---------------+
//
// Nothing is carried from one step to the next except through the log. So the process can die
// between any two lines here, and whoever opens the session next goes on from the same place.

import (
	"context"
	"errors"
)

// loop steps until the session is idle or waits for a person.
func (r *runner) loop(ctx context.Context) error {
	for {
		if more, err := r.step(ctx); err != nil || !more {
			return err
		}
	}
}

// step does the one next thing, and reports whether there may be more to do.
func (r *runner) step(ctx context.Context) (more bool, err error) {
	s := r.session
	if suspended(ctx) {
		return false, ErrSuspend
	}
	if s.prompt.outcome != nil {
		err := r.stop(ctx, *s.prompt.outcome)
		return ctx.Err() == nil, err
	}
	if err := r.admit(ctx); err != nil {
		return false, err
	}

	switch {
	case s.info.Status == StatusIdle:
		return r.moreMail, nil
	case ctx.Err() != nil:
		return false, r.interrupt(ctx)
	case s.prompt.outcome != nil: // the inbox held a cancel
		return true, nil
	case s.info.Status == StatusWaiting:
		return false, nil
	}
	if outcome := r.overLimit(); outcome != nil {
		return true, r.stop(ctx, *outcome)
	}

	ctx, cancel := r.withDeadline(ctx)
	defer cancel()
	if s.round.open() {
		return true, r.runCalls(ctx)
	}
	if event := r.review(); event != nil {
		return true, r.append(ctx, *event)
	}
	return true, r.ask(ctx)
}

// ask sends the history to the model and appends the reply, or the failure. A retry is just the
// next step: it finds the failure in the log, and waits as long as that says.
func (r *runner) ask(ctx context.Context) error {
	if !r.backOff(ctx) {
		return nil
	}
	view := r.view()
	edit, err := r.fit(ctx, view)
	switch {
	case ctx.Err() != nil && edit == nil, errors.Is(err, ErrRebuild):
		return nil
	case err != nil:
		return r.stop(ctx, failed(err))
	case edit != nil:
		return r.append(ctx, Event{Type: EventEdit, Edit: edit})
	}

	reply, err := r.generate(ctx, view.Request)
	began := *r.sent.Load()
	switch {
	case errors.Is(err, ErrRebuild):
		return nil
	case err != nil:
		return r.append(ctx, r.timed(r.failure(ctx, reply, err), began))
	}
	return r.append(ctx, r.timed(r.accept(view, reply), began))
}

// runCalls runs the next calls of the last reply: every read-only call up to the next one that
// changes something, or else that one alone. The fold puts the results back in call order.
func (r *runner) runCalls(ctx context.Context) error {
	var batch []job
	for call := range r.session.round.unanswered() {
		next := r.judge(ctx, call)
		alone := !next.tool.ReadOnly || r.Sequential
		switch {
		case ctx.Err() != nil:
			return nil
		case len(batch) == maxBatch, len(batch) > 0 && (alone || next.refusal != "" || next.question != nil):
			return r.runBatch(ctx, batch)
		case next.refusal != "":
			return r.append(ctx, r.refuse(ctx, call, next.refusal))
		case next.question != nil:
			return r.wait(ctx, r.questions(ctx))
		case alone:
			return r.runBatch(ctx, []job{next})
		}
		batch = append(batch, next)
	}
	return r.runBatch(ctx, batch)
}

// runBatch runs calls side by side and appends each result as it lands.
func (r *runner) runBatch(ctx context.Context, batch []job) error {
	for _, job := range batch {
		start := Event{Type: EventToolStart, Call: &job.Call}
		if job.tool.ReadOnly && !job.tool.subagent {
			r.emit(start)
		} else if err := r.append(ctx, start); err != nil {
			return err // Only a call whose start is on record may run, or it could run twice.
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(ErrSuspend)
	events := newRelay()
	defer events.close()
	for _, job := range batch {
		go r.execute(ctx, job, events)
	}

	var err error
	var questions []Question // of subagents
	for range batch {
		end := events.await(r.emit)
		if end.result != nil {
			end.err = r.append(ctx, *end.result)
		}
		err, questions = errors.Join(err, end.err), append(questions, end.questions...)
	}
	if err == nil && len(questions) > 0 {
		return r.wait(ctx, questions)
	}
	return err
}

// wait leaves the prompt open until a person answers, in this process or another.
func (r *runner) wait(ctx context.Context, questions []Question) error {
	return r.append(ctx, Event{Type: EventWaiting, Pending: questions})
}

// stop ends the prompt. Every open call gets a result first, so that the history stays valid.
func (r *runner) stop(ctx context.Context, why outcome) error {
	var events []Event
	for call := range r.session.round.unanswered() {
		if call.started {
			events = append(events, r.refuse(ctx, call, outcomeUnknown))
		} else {
			events = append(events, r.refuse(ctx, call, notRun))
		}
	}
	r.cause = errors.Join(why.err, r.cause)
	return r.append(ctx, append(events, Event{Type: EventResult, Result: r.result(why)})...)
}

// append is the only way in which a session changes: store the events, fold them into the state,
// show them. It finishes even if the run was cancelled, because what happened has happened.
func (r *runner) append(ctx context.Context, events ...Event) error {
	s := r.session
	info, err := r.number(events)
	if err != nil {
		return err
	}
	if err := s.store.Append(context.WithoutCancel(ctx), info, events); err != nil {
		s.keepUnsaved(events)
		return err
	}
	if err := s.fold(events); err != nil {
		return err
	}
	for _, event := range events {
		r.emit(event)
	}
	return nil
}
