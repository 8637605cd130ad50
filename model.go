package dolgo

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// A Model answers requests. It makes one attempt: retrying is the loop's job.
type Model interface {
	Info() ModelInfo
	// Generate returns the complete reply. With an error, best a [*ModelError], it may also
	// return the part that arrived, so that the attempt is billed and its text kept.
	Generate(ctx context.Context, req *Request) (*Reply, error)
}

// An Encoder is a [Model] that can show the exact body it would send.
type Encoder interface {
	// Encode returns the body, and the digest that the reply to it would carry.
	Encode(req *Request) (body []byte, digest string, err error)
}

// ModelInfo describes a model. Zero values mean unknown.
type ModelInfo struct {
	Name      string // with its provider, such as "anthropic/claude-opus-5-5"
	Window    int    // tokens
	MaxOutput int    // tokens
	Price     *Price
}

// Sampling holds the settings of a request. Each is sent only when set.
type Sampling struct {
	Effort          string   `json:"effort,omitempty"`
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty"`
}

// Setup is everything in a request but its messages. It is logged whenever it changes.
type Setup struct {
	Model    string     `json:"model"`
	System   string     `json:"system,omitempty"`
	Tools    []ToolSpec `json:"tools,omitempty"` // sorted by name
	Sampling Sampling   `json:"sampling,omitzero"`
	// Schema is the JSON Schema of the answer. The loop states it in the prompt and checks the
	// answer, so a provider that cannot enforce it may leave it out.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// A Request is a view of a session's log. Between context edits each one extends the last.
// Middleware that changes a request should change a copy.
type Request struct {
	Setup
	Messages []*Message
	Session  string // the session's id
	Turn     int    // within the prompt, from 1; 0 for a side request such as a summary
	// OnDelta, if set, receives text as it arrives. Call it only from within Generate.
	OnDelta func(Delta)

	wire *wireCache
}

// A Delta is a piece of a reply in progress.
type Delta struct {
	Text     string
	Thinking bool
}

// StopReason says why a reply ended.
type StopReason string

// Calls run only from a reply that ended with StopEnd or StopCalls.
const (
	StopEnd     StopReason = "end"
	StopCalls   StopReason = "calls"
	StopLength  StopReason = "length"  // cut by the output limit
	StopWindow  StopReason = "window"  // cut by the context window
	StopPause   StopReason = "pause"   // send the history again, as it is, to go on
	StopRefusal StopReason = "refusal" // discarded
	StopInvalid StopReason = "invalid" // discarded and asked for again; Detail tells the model why
	StopUnknown StopReason = "unknown" // discarded, and the run ends
)

// A Reply is the model's answer to one request.
type Reply struct {
	Message Message    `json:"message"`
	Stop    StopReason `json:"stop"`
	RawStop string     `json:"raw_stop,omitempty"` // in the provider's own word
	Detail  string     `json:"detail,omitempty"`   // more on the stop, such as why it refused
	Model   string     `json:"model,omitempty"`    // the model that answered, after any fallback
	// Usage and Cost cover everything billed for the request. A zero Cost is filled in from the
	// model's price.
	Usage Usage `json:"usage"`
	Cost  Cost  `json:"cost_usd"`
	// Context is the size in tokens of the request plus this reply. Zero means Usage.Total.
	Context int    `json:"context,omitempty"`
	Digest  string `json:"digest,omitempty"` // of the request's body, for replay
	// Warning says that the server seems to have cut the prompt; see [Window].
	Warning string `json:"warning,omitempty"`
}

// ErrorKind sorts model errors by what the loop does about them.
type ErrorKind string

// The kinds of model error.
const (
	ErrorTransient ErrorKind = "transient" // retried
	ErrorOverflow  ErrorKind = "overflow"  // the context is made smaller
	ErrorThinking  ErrorKind = "thinking"  // a signature was refused: thinking is dropped, once
	ErrorImage     ErrorKind = "image"     // an image was refused: images are dropped, once
	ErrorAuth      ErrorKind = "auth"
	ErrorQuota     ErrorKind = "quota"
	ErrorBudget    ErrorKind = "budget" // from middleware with a limit of its own: the prompt ends with [ReasonBudget]
	ErrorInvalid   ErrorKind = "invalid"
	ErrorCancelled ErrorKind = "cancelled" // the run was stopped during the attempt
)

// A ModelError is a failed attempt. Any other error from a model counts as [ErrorInvalid].
type ModelError struct {
	Kind       ErrorKind     `json:"kind"`
	Status     int           `json:"status,omitempty"` // HTTP
	Message    string        `json:"message"`
	Advice     string        `json:"advice,omitempty"` // what the user can do about it
	RetryAfter time.Duration `json:"-"`
	// Window and Tokens are the limit and the prompt's size, where an overflow error gives them.
	Window int `json:"window,omitempty"`
	Tokens int `json:"tokens,omitempty"`
}

// Error gives the message and the advice.
func (e *ModelError) Error() string {
	if e.Advice == "" {
		return e.Message
	}
	return e.Message + "\n" + e.Advice
}

// ModelFunc is the shape of [Model.Generate], for middleware.
type ModelFunc func(ctx context.Context, req *Request) (*Reply, error)

// ErrRebuild, returned by model middleware in place of sending a request, has the loop read the
// inbox and build the request again.
var ErrRebuild = errors.New("build the request again")
