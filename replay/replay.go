// Package replay makes a recorded session an offline regression test.
//
//	func TestTypos(t *testing.T) { replay.Test(t, newAgent(), "testdata/typos.jsonl") }
//
// The ordinary loop builds each request from today's agent, and the recording answers in place of
// the user, the model, the tools and the clock. No tool runs, no model is called and nothing sleeps.
package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/transcript"
)

// A Recording is a session's log.
type Recording struct {
	Session string // the id
	Events  []dolgo.Event
	// Subagents are the sessions of its subagents. Replay each with the subagent's own Agent; the
	// parent's replay takes their answers as recorded.
	Subagents []Recording
	// Models, if set, opens a recorded model other than the agent's. It is asked only for its
	// window, price and encoding. Without it, that model's context edits are taken as recorded.
	Models func(name string) (dolgo.Model, error)
}

// Load reads an exported session. A damaged file is an error, since it would test too little.
func Load(path string) (Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recording{}, err
	}
	defer file.Close()
	read, err := transcript.Read(file)
	if err == nil && len(read.Damage) > 0 {
		err = errors.New(strings.Join(read.Damage, "; "))
	}
	if err != nil {
		return Recording{}, fmt.Errorf("%s: %w", path, err)
	}
	var all []Recording
	for _, log := range read.Sessions {
		all = append(all, Recording{Session: log.Info.ID, Events: log.Events})
	}
	all[0].Subagents = all[1:]
	return all[0], nil
}

// Model returns the name of the last model in the recording, or "" if it has none.
func (r Recording) Model() string {
	for _, e := range slices.Backward(r.Events) {
		if e.Setup != nil {
			return e.Setup.Model
		}
	}
	return ""
}

// A Result is the outcome of a replay.
type Result struct {
	Requests   int         `json:"requests"`             // that were the same
	Difference *Difference `json:"difference,omitempty"` // nil if all were
}

// Run replays a recording up to the first request that differs. The error is for a log that is
// not valid or an agent that cannot run, never for a difference.
//
// The agent's middleware and OnEvent are not called. Its Model may be nil, which stands for the
// recorded one. Where a recording changes its model, system prompt, tools, sampling or schema on
// the way, those changes are fed in, provided that the agent's value is one of the recorded ones.
func Run(ctx context.Context, agent dolgo.Agent, recording Recording) (Result, error) {
	p, err := newPlayer(ctx, agent, recording)
	if err != nil {
		return Result{}, err
	}
	defer p.stopRecorded()
	for ; p.at < len(p.log); p.at++ {
		err := ctx.Err()
		if err == nil {
			err = p.play(ctx, p.log[p.at])
		}
		var found differs
		if errors.As(err, &found) {
			return Result{p.same, found.Difference}, nil
		} else if err != nil {
			return Result{Requests: p.same}, err
		}
	}
	return Result{Requests: p.same}, nil
}

// TB is the part of [testing.TB] that [Test] uses.
type TB interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// Test replays an exported session, and fails the test with the diff if a request differs.
func Test(t TB, agent dolgo.Agent, path string) {
	t.Helper()
	var result Result
	recording, err := Load(path)
	if err == nil {
		result, err = Run(t.Context(), agent, recording)
	}
	switch {
	case err != nil:
		t.Fatalf("replay: %v", err)
	case result.Difference != nil:
		t.Fatalf("replay of %s: %v", path, result.Difference)
	case result.Requests == 0:
		t.Fatalf("replay: %s holds no request to compare", path)
	}
}
