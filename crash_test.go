package dolgo_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"pgregory.net/rapid"
)

// effects counts how often each call had its side effect.
type effects struct {
	mu   sync.Mutex
	runs map[string]int
}

func (e *effects) tool(name string) dolgo.Tool {
	return tool(name, func(ctx context.Context) (string, error) {
		inv := dolgo.InvocationFrom(ctx)
		key := inv.Session.ID() + " " + inv.Call.ID
		e.mu.Lock()
		defer e.mu.Unlock()
		e.runs[key]++
		return "did " + key, nil
	})
}

// byHistory plays the turn that follows the replies in the request, so that a lost reply is given again.
func byHistory(turns ...dolgotest.Turn) dolgotest.Turn {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		if n := strings.Count(transcript(req), "\nassistant:"); n < len(turns) {
			return turns[n](ctx, req)
		}
		return say("Done.")(ctx, req)
	}
}

func drawRounds(t *rapid.T, tools ...string) (turns []dolgotest.Turn) {
	for i, names := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(tools), 1, 3), 1, 2).Draw(t, "rounds") {
		var calls []dolgo.Block
		for j, name := range names {
			calls = append(calls, call(name, fmt.Sprintf(`{"prompt":"%d %d"}`, i, j)))
		}
		turns = append(turns, blocks(calls...))
	}
	return turns
}

// A fault is how the store fails at one append.
type fault struct {
	at         int
	afterWrite bool // the append took effect all the same
	lasting    bool // every append fails until the run has given up, as on a full disk
	crash      bool // the process is gone afterwards
}

func TestStoreFailsAtEveryAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parent, child := drawRounds(t, "read", "write", "gated", "task"), drawRounds(t, "read", "write", "gated")
		f := fault{afterWrite: rapid.Bool().Draw(t, "afterWrite"), lasting: rapid.Bool().Draw(t, "lasting"), crash: rapid.Bool().Draw(t, "crash")}
		for f.at = 1; survive(t, parent, child, f); f.at++ {
		}
	})
}

// survive runs a prompt to its end through a fault, and reports whether the run got as far as that.
func survive(t *rapid.T, parent, child []dolgotest.Turn, f fault) (hit bool) {
	done := &effects{runs: map[string]int{}}
	tools := []dolgo.Tool{readOnly(constant("read", "text")), done.tool("write"), done.tool("gated")}
	sub := newRig(t).with(tools...)
	sub.model.Then, sub.OnEvent = byHistory(child...), nil
	store := newFaultyStore()
	r := newRig(t).on(store).with(tools...).with(readOnly(sub.Tool("task", "")))
	r.model.Then, r.Permit = byHistory(parent...), askAbout

	var mu sync.Mutex
	appends, down, refused := 0, false, map[string]bool{}
	store.fault = func(events []dolgo.Event) (bool, bool) {
		mu.Lock()
		defer mu.Unlock()
		appends++
		now := appends == f.at
		fail, wrote := now || down, now && f.afterWrite
		hit, down = hit || now, fail && f.lasting
		if result := events[0].ToolResult; fail && !wrote && result != nil {
			refused[result.Text] = true
		}
		return fail, wrote
	}

	check(t, r.session.Send(background, "go"))
	for err := r.Work(background, r.session); err != nil || r.session.Info().Status != dolgo.StatusIdle; err = r.Work(background, r.session) {
		if err == nil {
			r.approve(r.session.Pending()[0].CallID, true)
			continue
		}
		if down = false; !errors.Is(err, errDiskFull) || appends > 1000 {
			t.Fatalf("%+v: %v", f, err)
		}
		if f.crash {
			r.reopen()
		}
	}

	r.reopen()
	r.resume(dolgo.ReasonDone)
	equal(t, strings.Count(r.sent(), "user: go"), 1)
	lacks(t, r.sent(), errDiskFull.Error())
	for key, runs := range done.runs {
		id, _, _ := strings.Cut(key, " ")
		s, err := dolgo.OpenSession(background, store, id)
		check(t, err)
		// Only a result that the store refused, in a process that then died, may be unknown.
		if kept := strings.Contains(transcript(s.Request()), "[did "+key+"]"); runs != 1 || !kept && (!f.crash || !refused["did "+key]) {
			t.Fatalf("%+v: %s ran %d times, and its session has:\n%s", f, key, runs, transcript(s.Request()))
		}
	}
	return hit
}

func TestUnsavedRunReportsAndResumes(t *testing.T) {
	store := newFaultyStore()
	store.fault = func(events []dolgo.Event) (bool, bool) { return events[0].Type == dolgo.EventReply, false }
	r := newRig(t, say("Paid for once.")).on(store)
	result, err := r.Run(background, r.session, "go")
	is(t, err, errDiskFull)
	contains(t, r.ends(dolgo.ReasonError)(result, err).Detail, "could not be saved")
	equal(t, r.events[len(r.events)-1].Type, dolgo.EventResult)
	store.fault = nil
	equal(t, r.resume(dolgo.ReasonDone).Text, "Paid for once.")
}
