package dolgo

import (
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EventType tells which fields of an [Event] are set.
type EventType string

// The entries of a session's log. Each has a Seq and a Time.
const (
	EventSetup      EventType = "setup"       // Setup
	EventInput      EventType = "input"       // Text, Images, Note
	EventReply      EventType = "reply"       // Turn, Reply, Millis
	EventFailure    EventType = "failure"     // Turn, Attempt, Failure, Millis; takes back that attempt's deltas
	EventToolStart  EventType = "tool_start"  // Call; not stored for a read-only call, which may run again
	EventToolResult EventType = "tool_result" // ToolResult, Meta, Millis
	EventWaiting    EventType = "waiting"     // Pending
	EventApproval   EventType = "approval"    // Approval
	EventMeta       EventType = "meta"        // Meta; an empty value removes its key
	EventNotice     EventType = "notice"      // Text, Cause: the loop tells the model something
	EventEdit       EventType = "edit"        // Edit
	EventReminder   EventType = "reminder"    // Text, for the user; the model hears of it with the next message
	EventCancel     EventType = "cancel"      // a request to stop the prompt
	EventResume     EventType = "resume"      // a stopped prompt goes on, with fresh limits
	EventResult     EventType = "result"      // Result
)

// Events that are shown but never stored. They have no Seq.
const (
	EventRequest  EventType = "request"  // Turn, Attempt, Messages: a request is being sent
	EventDelta    EventType = "delta"    // Turn, Attempt, Text
	EventThinking EventType = "thinking" // Turn, Attempt, Text
	EventProgress EventType = "progress" // Call, Text: output of a running tool
	EventChild    EventType = "child"    // Call, Child: an event of the subagent that the call runs
)

// An Event is something that happened in a session. Those with a Seq make up its log, and the
// log is the session's whole state. Events are never changed once they are emitted.
type Event struct {
	Type EventType `json:"type"`
	Seq  int       `json:"seq,omitzero"` // from 1, without gaps
	Time time.Time `json:"time,omitzero"`
	// Posted is set by [Store.Inbox] to the event's place in the inbox.
	Posted int64 `json:"-"`

	Turn     int   `json:"turn,omitzero"`
	Attempt  int   `json:"attempt,omitzero"`
	Messages int   `json:"messages,omitzero"`
	Millis   int64 `json:"ms,omitzero"` // how long the request or call took, up to Time

	Text   string  `json:"text,omitzero"`
	Images []Image `json:"images,omitempty"`
	Note   string  `json:"note,omitzero"` // sent to the model ahead of the user's text
	Cause  Cause   `json:"cause,omitzero"`
	// Copied, on a meta event, says that the log so far is a fork or an import. Its approvals
	// were given to another session and no longer hold.
	Copied bool `json:"copied,omitzero"`

	Setup      *Setup            `json:"setup,omitzero"`
	Reply      *Reply            `json:"reply,omitzero"`
	Failure    *Failure          `json:"failure,omitzero"`
	Call       *Call             `json:"call,omitzero"`
	ToolResult *ToolResult       `json:"tool_result,omitzero"`
	Pending    []Question        `json:"pending,omitempty"`
	Approval   *Approval         `json:"approval,omitzero"`
	Meta       map[string]string `json:"meta,omitempty"`
	Edit       *Edit             `json:"edit,omitzero"`
	Child      *Event            `json:"child,omitzero"`
	Result     *Result           `json:"-"` // in JSON its fields stand beside "type"
}

// Cause says why the loop gave a notice.
type Cause string

// The causes of notices.
const (
	CauseLimit   Cause = "limit"    // 80% of a limit is used
	CauseRepeat  Cause = "repeat"   // the model is repeating itself
	CauseToolOff Cause = "tool_off" // a tool broke too often
	CauseAnswer  Cause = "answer"   // the reply was cut, empty or invalid
)

// A Failure is an attempt that gave no reply.
type Failure struct {
	Error      ModelError `json:"error"`
	Partial    string     `json:"partial,omitzero"` // the text that had arrived; not an answer
	Spend      Spend      `json:"spend,omitzero"`
	Retry      bool       `json:"retry"`
	WaitMillis int64      `json:"wait_ms,omitzero"` // before the retry
}

// Spend is what the event adds to its session's bill.
func (e *Event) Spend() Spend {
	switch {
	case e.Reply != nil:
		return Spend{Turns: 1, Cost: e.Reply.Cost, Usage: e.Reply.Usage}
	case e.Failure != nil:
		return e.Failure.Spend
	case e.ToolResult != nil:
		return e.ToolResult.Spend
	case e.Edit != nil:
		return e.Edit.Spend
	}
	return Spend{}
}

// plainEvent is an Event without its JSON methods.
type plainEvent Event

// storedJSON keeps raw parts byte for byte, so that a reloaded session sends the same request.
var storedJSON = jsonv2.JoinOptions(jsonv2.Deterministic(true), jsontext.PreserveRawStrings(true),
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// MarshalJSON gives the event as one line. Calling it directly is faster than encoding/json.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Result == nil {
		return jsonv2.Marshal((*plainEvent)(&e), storedJSON)
	}
	return jsonv2.Marshal(struct {
		Type EventType `json:"type"`
		*Result
		Seq  int       `json:"seq,omitzero"`
		Time time.Time `json:"time,omitzero"`
	}{e.Type, e.Result, e.Seq, e.Time}, storedJSON)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (e *Event) UnmarshalJSON(data []byte) error {
	*e = Event{}
	if err := jsonv2.Unmarshal(data, (*plainEvent)(e), storedJSON); err != nil || e.Type != EventResult {
		return err
	}
	e.Text, e.Result = "", new(Result)
	return jsonv2.Unmarshal(data, e.Result, storedJSON)
}
