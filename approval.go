package dolgo

// Verdict is what [Agent.Permit] says of a call.
type Verdict int

// The zero Verdict denies.
const (
	Deny Verdict = iota
	Ask          // the run waits until the session gets an [Approval]
	Allow
)

// A Decision is a verdict with its grounds.
type Decision struct {
	Verdict Verdict
	Reason  string   // for the model if denied, for the person if asked
	Rules   []string // that would let such calls through without asking
}

// A Question is a call that waits for a person.
type Question struct {
	// CallID goes into the [Approval]. For a subagent's call it differs from Call.ID.
	CallID  string   `json:"call_id"`
	Call    Call     `json:"call"`
	Reason  string   `json:"reason,omitzero"`
	Preview string   `json:"preview,omitzero"` // the exact diff or command
	Rules   []string `json:"rules,omitempty"`  // what "always" would save
}

// An Approval answers a [Question]. Only the first answer counts.
type Approval struct {
	CallID string `json:"call_id"`
	Allow  bool   `json:"allow"`
	// Rules hold for the rest of the session; see [Session.Grants].
	Rules []string `json:"rules,omitempty"`
	Note  string   `json:"note,omitzero"` // told to the model with a denial
}
