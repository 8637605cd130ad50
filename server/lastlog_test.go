package server

import (
	"context"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

type readCounter struct {
	dolgo.Store
	events int
}

func (s *readCounter) Load(ctx context.Context, id string, after, limit int) ([]dolgo.Event, error) {
	events, err := s.Store.Load(ctx, id, after, limit)
	s.events += len(events)
	return events, err
}

func TestAnInspectedLogIsReadOnceAndStaysCurrent(t *testing.T) {
	ctx, store, last := t.Context(), &readCounter{Store: dolgo.NewMemoryStore()}, new(lastLog)
	var session *dolgo.Session
	begin := func() {
		_ = store.Delete(ctx, "same")
		var err error
		if session, err = dolgo.CreateSession(ctx, store, dolgo.SessionInfo{ID: "same"}); err != nil {
			t.Fatal(err)
		}
	}
	say := func(text string) {
		agent := dolgo.Agent{Model: dolgotest.NewModel(dolgotest.Say(text))}
		if _, err := agent.Run(ctx, session, text); err != nil {
			t.Fatal(err)
		}
	}
	look := func(n int, first string, mostRead int) {
		t.Helper()
		store.events = 0
		log, err := last.load(ctx, store, "same", n)
		if err != nil || len(log) != n || log[n-1].Seq != n || log[1].Text != first || store.events > mostRead {
			t.Fatalf("%d events after reading %d: %v", len(log), store.events, err)
		}
	}
	begin()
	say("one")
	look(4, "one", 4)
	look(3, "one", 1)
	say("two")
	look(7, "one", 4)
	begin()
	say("shorter")
	look(4, "shorter", 4)
	begin()
	say("as long")
	look(4, "as long", 5)
}
