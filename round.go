package dolgo

import (
	"iter"
	"slices"
	"time"
)

// A round is the calls of the last reply, for as long as one of them has no result.
type round struct {
	cut     bool
	calls   []openCall
	byID    map[string]*openCall // the calls that have no result
	settled int                  // how many calls at the start have theirs

	questions []Question
	asked     map[string]bool // the questions that still stand
	askedAt   time.Time
	approvals map[string]Approval
}

type openCall struct {
	Call
	started bool
	result  *ToolResult
	child   *Session // of its subagent, if this process has run one; guarded by Session.mu
}

func newRound(reply *Reply) round {
	calls := reply.Message.Calls()
	r := round{cut: reply.cut(), calls: make([]openCall, len(calls)), byID: make(map[string]*openCall, len(calls))}
	for i, call := range calls {
		r.calls[i].Call, r.byID[call.ID] = call, &r.calls[i]
	}
	return r
}

func (r *round) open() bool { return len(r.byID) > 0 }

func (r *round) unanswered() iter.Seq[*openCall] {
	return func(yield func(*openCall) bool) {
		for i := r.settled; i < len(r.calls); i++ {
			if r.calls[i].result == nil && !yield(&r.calls[i]) {
				return
			}
		}
	}
}

// find returns the call with that id if it has no result yet.
func (r *round) find(id string) *openCall { return r.byID[id] }

func (r *round) settle(result *ToolResult) Call {
	call := r.byID[result.CallID]
	call.result, call.child = result, nil
	delete(r.byID, call.ID)
	delete(r.asked, call.ID)
	for r.settled < len(r.calls) && r.calls[r.settled].result != nil {
		r.settled++
	}
	return call.Call
}

func (r *round) ask(questions []Question, at time.Time) {
	r.questions, r.askedAt, r.asked = questions, at, make(map[string]bool, len(questions))
	for _, q := range questions {
		r.asked[q.CallID] = true
	}
}

func (r *round) pending() []Question {
	return slices.DeleteFunc(slices.Clone(r.questions), func(q Question) bool { return !r.asks(q.CallID) })
}

func (r *round) asks(callID string) bool { return r.asked[callID] }

// answer records an approval, and reports whether it was the first for a pending question.
func (r *round) answer(approval Approval) bool {
	if !r.asks(approval.CallID) {
		return false
	}
	if r.approvals == nil {
		r.approvals = map[string]Approval{}
	}
	r.approvals[approval.CallID] = approval
	delete(r.asked, approval.CallID)
	return true
}

func (r *round) results() []Block {
	blocks := make([]Block, len(r.calls))
	for i, call := range r.calls {
		blocks[i] = Block{Type: BlockResult, Result: call.result}
	}
	return blocks
}
