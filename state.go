package dolgo

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// state is the fold of a log. Applying an event costs what that event is worth, however long the
// log; only a context edit looks at the history.
type state struct {
	info    SessionInfo
	setup   *Setup
	meta    map[string]string
	memo    map[string]string
	grants  []string
	callIDs map[string]bool

	history
	size   size
	prompt prompt
	round  round
}

// size is what is known of the context's size; see [View].
type size struct {
	tokens, counted, reported  int
	window, assumed, maxOutput int
	edits, turns               int
}

// prompt is the progress of the latest prompt.
type prompt struct {
	seq     int
	began   time.Time // moved on by the time spent waiting for people
	spend   Spend
	text    string   // the model's last words
	cutOff  string   // the part of the answer that earlier replies gave
	notices []Event  // due before the next request
	outcome *outcome // decided, but not yet logged
	result  *Result  // logged
	warned  bool
	guard

	setbacks, pauses int // replies in a row
	// Since the last reply.
	attempts, retries int
	retryAt           time.Time
	rejection         *ModelError // needs a context edit
	mended            []ErrorKind
}

func (p *prompt) end(reason Reason, detail string) {
	if p.outcome == nil {
		p.outcome = &outcome{reason: reason, detail: detail}
	}
}

func (p *prompt) tell(cause Cause, text string) {
	p.notices = append(p.notices, Event{Type: EventNotice, Cause: cause, Text: text})
}

func newState(info SessionInfo) state {
	info = SessionInfo{
		ID: info.ID, Owner: info.Owner, Workspace: info.Workspace, Parent: info.Parent,
		Created: info.Created, Updated: info.Created, Status: StatusIdle,
	}
	return state{
		info: info, setup: new(Setup), prompt: prompt{guard: newGuard()},
		meta: map[string]string{}, memo: map[string]string{}, callIDs: map[string]bool{},
	}
}

// apply folds in an event that check has passed.
func (s *state) apply(e *Event) {
	p, was := &s.prompt, s.info.Status
	s.info = s.info.after(e)
	if was != StatusIdle {
		p.spend = p.spend.Add(e.Spend())
	}
	if was == StatusWaiting && s.info.Status == StatusRunning {
		p.began = p.began.Add(e.Time.Sub(s.round.askedAt))
	}

	switch e.Type {
	case EventSetup:
		s.changeSetup(e.Setup)
	case EventInput:
		if was == StatusIdle {
			*p = prompt{seq: e.Seq, began: e.Time, guard: newGuard()}
			s.active, s.size.edits = nil, 0
		}
		p.score, p.cutOff = 0, ""
		s.addInput(e, s.round.open())
	case EventResume:
		*p = prompt{seq: p.seq, began: e.Time, text: p.text, cutOff: p.cutOff, guard: newGuard()}
		s.size.edits, s.round.questions = 0, nil
		s.endWithUser(s.round.open())
	case EventReply:
		s.applyReply(e)
	case EventFailure:
		p.applyFailure(e)
	case EventToolStart:
		s.round.find(e.Call.ID).started = true
		delete(s.round.asked, e.Call.ID) // a rule from another answer has let it through
	case EventToolResult:
		s.applyResult(e)
	case EventWaiting:
		s.round.ask(e.Pending, e.Time)
	case EventApproval:
		if s.round.answer(*e.Approval) && e.Approval.Allow {
			s.grants = append(s.grants, e.Approval.Rules...)
		}
	case EventMeta:
		s.setMeta(e.Meta)
		if e.Copied {
			s.grants, s.round.approvals = nil, nil
		}
	case EventReminder:
		s.note("A reminder was shown to the user: " + e.Text)
	case EventNotice:
		if len(p.notices) > 0 && p.notices[0].Cause == e.Cause {
			p.notices = p.notices[1:]
		}
		p.warned = p.warned || e.Cause == CauseLimit
		s.addUser(false, TextBlock(noted(e.Text)))
	case EventEdit:
		s.applyEdit(e.Edit)
	case EventCancel:
		if was != StatusIdle {
			p.end(ReasonCancelled, "the run was cancelled")
		}
	case EventResult:
		p.outcome, p.result, p.notices, p.rejection = nil, e.Result, nil, nil
	}
}

func (s *state) changeSetup(setup *Setup) {
	if !s.setup.samePrefix(setup) {
		s.dropThinking()
		s.size.tokens, s.size.counted = 0, 0
	}
	if s.setup.Model != setup.Model {
		s.size.window, s.size.maxOutput = 0, 0
	}
	s.setup, s.size.reported = setup, 0
}

func (s *state) applyReply(e *Event) {
	p, reply := &s.prompt, e.Reply
	p.attempts, p.retries, p.retryAt, p.rejection, p.mended = 0, 0, time.Time{}, nil, nil
	s.size.edits, s.size.turns = 0, s.size.turns+1
	if reply.kept() {
		s.messages, s.round = append(s.messages, reply.inHistory()), newRound(reply)
		for id := range s.round.byID {
			s.callIDs[id] = true
		}
		if tokens := cmp.Or(reply.Context, reply.Usage.Total()); tokens > 0 && reply.Warning == "" {
			s.size.tokens, s.size.counted = tokens, len(s.messages)
			s.size.reported = min(tokens-reply.Usage.Output, reply.Usage.Prompt())
		}
	}
	if reply.Stop == StopWindow {
		p.rejection = &ModelError{Kind: ErrorOverflow, Message: "the reply was cut off by the context window", Tokens: reply.Usage.Prompt()}
	}
	p.conclude(reply, s.setup.Schema)
}

func (p *prompt) applyFailure(e *Event) {
	f := e.Failure
	p.attempts++
	switch {
	case f.Error.Kind == ErrorCancelled:
	case !f.Retry:
		p.outcome = new(failed(&f.Error))
		if !blank(f.Partial) {
			p.text = f.Partial + "\n[incomplete: the reply was cut off]"
		}
	case f.Error.Kind == ErrorTransient:
		p.retries, p.retryAt = p.retries+1, e.Time.Add(time.Duration(f.WaitMillis)*time.Millisecond)
	default:
		p.rejection, p.mended = &f.Error, append(p.mended, f.Error.Kind)
	}
}

func (s *state) applyResult(e *Event) {
	call := s.round.settle(e.ToolResult)
	maps.Copy(s.memo, e.ToolResult.Memo)
	s.setMeta(e.Meta)
	s.prompt.observeCall(call, e.ToolResult, e.Millis)
	if !s.round.open() {
		s.addResults(s.round.results())
		s.prompt.observeRound()
		s.round = round{}
	}
}

func (s *state) setMeta(changes map[string]string) {
	changed := map[string]string{}
	for key, value := range changes {
		if s.meta[key] == value {
			continue
		}
		if changed[key], s.meta[key] = value, value; value == "" {
			delete(s.meta, key)
		}
	}
	if len(changed) > 0 {
		s.note(metaText(changed))
	}
}

func (s *state) request(wire *wireCache) *Request {
	req := &Request{Setup: *s.setup, Messages: slices.Clip(s.messages), Session: s.info.ID, wire: wire}
	if s.size.maxOutput > 0 {
		req.Sampling.MaxOutputTokens = min(s.size.maxOutput, cmp.Or(req.Sampling.MaxOutputTokens, s.size.maxOutput))
	}
	return req
}

// Requests rebuilds from a session's log the request behind each reply and each failure, and
// yields the two together. It ends early at an event that the log could not have held.
func Requests(session string, log []Event) iter.Seq2[*Request, Event] {
	return func(yield func(*Request, Event) bool) {
		s, wire := newState(SessionInfo{ID: session}), new(wireCache)
		for i := range log {
			e := &log[i]
			if s.check(e) != nil {
				return
			}
			if e.Type == EventReply || e.Type == EventFailure {
				req := s.request(wire)
				if req.Turn = e.Turn; !yield(req, *e) {
					return
				}
			}
			s.apply(e)
		}
	}
}
