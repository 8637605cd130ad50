package dolgo

import (
	"context"
	"slices"
)

// A Window decides when and how a session's history is made smaller. It keeps no state of its
// own, so one serves any number of sessions. Package window has the standard one.
type Window interface {
	// Fit runs before each request, and should cost little when it has nothing to do. It returns
	// the edit to make, or nil to send the request as it is. After an edit it is asked again. An
	// error ends the prompt.
	Fit(ctx context.Context, view View) (*Edit, error)
	// Check runs after each reply. It returns a warning if the server seems to have cut the
	// prompt; the reply's token count is then not used as the context's size. Where the provider
	// gave no count, Check may put its own estimate in the reply's Context.
	Check(view View, reply *Reply) string
}

// A View is what a [Window] knows of a session.
type View struct {
	Request *Request // the one about to be sent
	Model   ModelInfo
	// Generate sends a side request, such as for a summary, through the agent's middleware.
	Generate ModelFunc

	// Tokens is the size of the setup and the first Counted messages, as the provider reported it
	// or the last edit estimated it. Both are zero when nothing is known.
	Tokens, Counted int
	// Reported is the size that the provider gave for the last request, or zero if there has been
	// an edit or a change of setup since.
	Reported int
	// Window, MaxOutput and Assumed are what earlier edits recorded for this model, or zero.
	Window, MaxOutput, Assumed int
	// Active holds the user's messages of the latest prompt, which no edit removes.
	Active []*Message
	// Summary stands for the messages that earlier edits dropped.
	Summary string
	// Overflow is set when the last attempt did not fit. Without an edit the prompt then fails.
	Overflow *ModelError
	// Force is set for a compaction that the user asked for.
	Force bool
	// Edits counts the edits since the last reply, and Turns the replies since the last edit.
	Edits, Turns int

	meta map[string]string
}

// After returns the request's messages as an edit would leave them. Those that it would not touch
// keep their identity.
func (v View) After(edit Edit) []*Message {
	h := history{messages: v.Request.Messages, active: slices.Clone(v.Active), summary: v.Summary}
	h.apply(&edit, v.meta)
	return h.messages
}

// An Edit changes what the model sees of the history; the log keeps all of it. Positions count
// the messages of the request before the edit. An edit that changes any message removes all
// thinking, because its signatures cover what came before.
type Edit struct {
	Reason string `json:"reason"`          // for people
	Manual bool   `json:"manual,omitzero"` // made by [Agent.Compact]
	// Mask replaces the tool results in the first Mask messages with a short placeholder.
	Mask int `json:"mask,omitzero"`
	// Drop removes the first Drop messages, or one more where that would split a call from its
	// result. In their place go the summary, the metadata and, word for word, the user's messages
	// of the active prompt. An empty Summary keeps the earlier one.
	Drop    int    `json:"drop,omitzero"`
	Summary string `json:"summary,omitzero"`
	// Clip cuts each remaining tool result to this many bytes.
	Clip         int  `json:"clip,omitzero"`
	DropImages   bool `json:"drop_images,omitzero"`
	DropThinking bool `json:"drop_thinking,omitzero"`

	// Window records the model's real window, and MaxOutput a lower output limit, until the model
	// changes. Assumed is the window that the settings gave when the real one was learnt. A
	// negative MaxOutput forgets all three.
	Window    int `json:"window,omitzero"`
	Assumed   int `json:"assumed,omitzero"`
	MaxOutput int `json:"max_output,omitzero"`
	// Tokens estimates the size of the request after the edit; zero if unknown.
	Tokens int   `json:"tokens,omitzero"`
	Spend  Spend `json:"spend,omitzero"` // on the summary
}
