package dolgo

// Reason says how a prompt ended.
type Reason string

// Every prompt that did not end as ReasonDone can go on with [Agent.Resume].
const (
	ReasonDone      Reason = "done"
	ReasonMaxTurns  Reason = "max_turns"
	ReasonBudget    Reason = "budget" // tokens or cost
	ReasonTimeout   Reason = "timeout"
	ReasonLoop      Reason = "loop" // the model made no progress
	ReasonRefusal   Reason = "refusal"
	ReasonCancelled Reason = "cancelled"
	ReasonError     Reason = "error"
	// ReasonWaiting is never logged: the prompt is still open. See [Session.Pending].
	ReasonWaiting Reason = "waiting"
)

// A Result is the outcome of one prompt.
type Result struct {
	Session string `json:"session"`
	Reason  Reason `json:"reason"`
	Text    string `json:"text"` // the answer; for an unfinished prompt, the model's last words
	Spend
	// Detail says why an unfinished prompt stopped and what was done until then.
	Detail string `json:"detail,omitempty"`
}

// A StopError comes with every [Result] that is not done, so that unfinished work cannot pass
// for an answer. It wraps the [*ModelError], context error or store error behind it, if any.
type StopError struct {
	Result Result
	Err    error
}

// Error gives the reason and the detail.
func (e *StopError) Error() string { return string(e.Result.Reason) + ": " + e.Result.Detail }

// Unwrap returns the error behind the stop.
func (e *StopError) Unwrap() error { return e.Err }
