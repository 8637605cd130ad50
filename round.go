package dolgo

import (
	"slices"
	"time"
)

// A round is the calls of the last reply, for as long as one of them has no result.
type round struct {
	cut     bool
	calls   []openCall
	missing int

	questions []Question
	askedAt   time.Time
	approvals map[string]Approval
}

type openCall struct {
	Call
	started bool
	result  *ToolResult
}

func (r *round) open() bool { return r.missing > 0 }

func (r *round) unanswered() []*openCall {
	var calls []*openCall
	for i := range r.calls {
		if r.calls[i].result == nil {
			calls = append(calls, &r.calls[i])
		}
	}
	return calls
}

// find returns the call with that id if it has no result yet.
func (r *round) find(id string) *openCall {
	for i := range r.calls {
		if call := &r.calls[i]; call.result == nil && call.ID == id {
			return call
		}
	}
	return nil
}

func (r *round) asks(callID string) bool {
	return slices.ContainsFunc(r.questions, func(q Question) bool { return q.CallID == callID })
}

// answer records an approval, and reports whether it was the first for a pending question.
func (r *round) answer(approval Approval) bool {
	if !r.asks(approval.CallID) {
		return false
	}
	if r.approvals == nil {
		r.approvals = map[string]Approval{}
	}
	r.approvals[approval.CallID] = approval
	r.questions = slices.DeleteFunc(r.questions, func(q Question) bool { return q.CallID == approval.CallID })
	return true
}

func (r *round) results() []Block {
	blocks := make([]Block, len(r.calls))
	for i, call := range r.calls {
		blocks[i] = Block{Type: BlockResult, Result: call.result}
	}
	return blocks
}
