package dolgo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Session is a conversation: a log in a [Store], and the state folded from it. Its methods are
// safe to call while it runs.
type Session struct {
	id     string
	store  Store
	parent *Session
	wire   wireCache
	// unsaved holds finished results that the store refused, until it takes them.
	unsaved []Event

	// Only the holder of the store's lock changes the state. It takes mu to do so, and may read
	// without it.
	mu sync.RWMutex
	state
}

var validID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+$`) })

// NewSession returns an empty session that lives in memory.
func NewSession() *Session {
	s, _ := CreateSession(context.Background(), NewMemoryStore(), SessionInfo{}) // an empty store cannot refuse
	return s
}

// CreateSession adds a session to a store. Of info it uses Owner, Workspace and Parent, and ID and
// Created if they are set. Events, if any, are the log to start from, as for a fork or an import.
func CreateSession(ctx context.Context, store Store, info SessionInfo, events ...Event) (*Session, error) {
	if info.ID == "" {
		info.ID = strings.ToLower(rand.Text()[:16])
	} else if len(info.ID) > 128 || !validID().MatchString(info.ID) {
		return nil, fmt.Errorf("session id %q: use 1 to 128 letters, digits, _ and -", info.ID)
	}
	if info.Created.IsZero() {
		info.Created = time.Now()
	}
	info.Created = stamp(info.Created)
	s := newSession(store, info)
	if err := s.fold(events); err != nil {
		return nil, err
	}
	if err := store.Create(ctx, s.info, events); err != nil {
		return nil, err
	}
	return s, nil
}

// OpenSession loads a session from a store.
func OpenSession(ctx context.Context, store Store, id string) (*Session, error) {
	info, err := store.Info(ctx, id)
	if err != nil {
		return nil, err
	}
	s := newSession(store, info)
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func newSession(store Store, info SessionInfo) *Session {
	return &Session{id: info.ID, store: store, state: newState(info)}
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// Refresh reads what has been appended elsewhere since the session was opened or last run. It
// returns [ErrBusy] while the session is being run.
func (s *Session) Refresh(ctx context.Context) error {
	unlock, err := s.store.Lock(ctx, s.id)
	if err != nil {
		return err
	}
	defer unlock()
	return s.catchUp(ctx)
}

// catchUp folds what other runners have appended.
func (s *Session) catchUp(ctx context.Context) error {
	events, err := s.store.Load(ctx, s.id, s.info.Seq, 0)
	if err != nil {
		return err
	}
	return s.fold(events)
}

func (s *Session) fold(events []Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range events {
		if err := s.check(&events[i]); err != nil {
			return fmt.Errorf("session %s, event %d: %w", s.id, s.info.Seq+1, err)
		}
		s.apply(&events[i])
	}
	return nil
}

func read[T any](s *Session, get func() T) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return get()
}

// ID returns the session's id.
func (s *Session) ID() string { return s.id }

// Store returns the store that keeps the session.
func (s *Session) Store() Store { return s.store }

// Root returns the user's session that a running subagent works for, or else s.
func (s *Session) Root() *Session {
	if s.parent == nil {
		return s
	}
	return s.parent.Root()
}

// Info describes the session as of its last event.
func (s *Session) Info() SessionInfo { return read(s, func() SessionInfo { return s.info }) }

// Events loads the whole log.
func (s *Session) Events(ctx context.Context) ([]Event, error) { return s.store.Load(ctx, s.id, 0, 0) }

// Request returns the setup and the history as the model sees them now.
func (s *Session) Request() *Request { return read(s, func() *Request { return s.request(nil) }) }

// Tokens is the size of the context as last reported or estimated; zero if unknown.
func (s *Session) Tokens() int { return read(s, func() int { return s.size.tokens }) }

// Prompt is the Seq of the input that began the latest prompt; zero if there is none.
func (s *Session) Prompt() int { return read(s, func() int { return s.prompt.seq }) }

// Meta returns a copy of the metadata.
func (s *Session) Meta() map[string]string {
	return read(s, func() map[string]string { return maps.Clone(s.meta) })
}

// Pending lists the calls that wait for a person.
func (s *Session) Pending() []Question {
	return read(s, s.round.pending)
}

// Grants lists the rules that approvals gave for the whole session, its subagents included.
func (s *Session) Grants() []string {
	root := s.Root()
	return read(root, func() []string { return slices.Clone(root.grants) })
}

// NewInput returns the event for a user's message, or an error if it has no content.
func NewInput(text string, images ...Image) (Event, error) {
	if blank(text) && len(images) == 0 {
		return Event{}, errors.New("the prompt is empty")
	}
	return Event{Type: EventInput, Text: text, Images: images}, nil
}

// Send puts a user's message in the inbox. A running prompt takes it in at its next step;
// otherwise it begins a prompt when the session is next run.
func (s *Session) Send(ctx context.Context, text string, images ...Image) error {
	input, err := NewInput(text, images...)
	if err != nil {
		return err
	}
	return s.store.Post(ctx, s.id, "", input)
}

// SetMeta puts a change of metadata in the inbox. The model is told with the next message, and
// again after each compaction. An empty value removes its key.
func (s *Session) SetMeta(ctx context.Context, meta map[string]string) error {
	return s.store.Post(ctx, s.id, "", Event{Type: EventMeta, Meta: maps.Clone(meta)})
}

// Approve puts the answer to a pending question in the inbox. Go on with [Agent.Resume].
func (s *Session) Approve(ctx context.Context, approval Approval) error {
	if !read(s, func() bool { return s.round.asks(approval.CallID) }) {
		return fmt.Errorf("no call %q waits for approval", approval.CallID)
	}
	return s.store.Post(ctx, s.id, "", Event{Type: EventApproval, Approval: &approval})
}
