package dolgo

import (
	"errors"
	"fmt"
	"slices"
)

// check reports why an event cannot come next in the log. It stands between the fold and logs
// from elsewhere, so that no log can give an invalid request.
func (s *state) check(e *Event) error {
	if e.Seq != s.info.Seq+1 {
		return fmt.Errorf("its seq is %d", e.Seq)
	}
	running, between := s.info.Status != StatusIdle, !s.round.open()
	var whole, timely bool
	switch e.Type {
	case EventSetup:
		whole, timely = e.Setup != nil, between
	case EventInput:
		whole, timely = !blank(e.Text) || len(e.Images) > 0, true
	case EventReply:
		whole, timely = e.Reply != nil && s.sound(&e.Reply.Message), running && between
	case EventFailure:
		whole, timely = e.Failure != nil, running && between
	case EventToolStart:
		whole = e.Call != nil
		timely = whole && s.round.find(e.Call.ID) != nil
	case EventToolResult:
		whole = e.ToolResult != nil && !blank(e.ToolResult.Text)
		timely = whole && s.round.find(e.ToolResult.CallID) != nil
	case EventWaiting:
		whole, timely = len(e.Pending) > 0, !between
	case EventApproval:
		whole, timely = e.Approval != nil, true
	case EventNotice:
		whole, timely = !blank(e.Text), running && between
	case EventEdit:
		whole = e.Edit != nil && min(e.Edit.Mask, e.Edit.Drop, e.Edit.Clip) >= 0 && max(e.Edit.Mask, e.Edit.Drop) <= len(s.messages)
		timely = between
	case EventResume:
		whole, timely = true, s.prompt.seq > 0
	case EventResult:
		whole, timely = e.Result != nil, running && between
	case EventMeta, EventReminder, EventCancel:
		return nil
	default:
		return fmt.Errorf("its type %q is unknown; it may come from a newer dolgo", e.Type)
	}
	if !whole {
		return errors.New("a " + string(e.Type) + " event is incomplete")
	}
	if !timely {
		return errors.New("a " + string(e.Type) + " event is out of place")
	}
	return nil
}

// sound reports whether a reply's message can be sent back.
func (s *state) sound(m *Message) bool {
	var ids []string
	for _, b := range m.Blocks {
		if !b.complete() {
			return false
		}
		if b.Type == BlockCall {
			if b.Call.ID == "" || b.Call.Name == "" || s.callIDs[b.Call.ID] || len(b.Call.Args) == 0 || b.Call.Args[0] != '{' {
				return false
			}
			ids = append(ids, b.Call.ID)
		}
	}
	slices.Sort(ids)
	return m.Role == RoleAssistant && len(slices.Compact(slices.Clone(ids))) == len(ids)
}

// complete reports whether a block of a reply has what its type calls for.
func (b Block) complete() bool {
	switch b.Type {
	case BlockText:
		return !blank(b.Text)
	case BlockCall:
		return b.Call != nil
	case BlockImage:
		return b.Image != nil
	case BlockOpaque:
		return len(b.Raw) > 0
	}
	return b.Type == BlockThinking
}
