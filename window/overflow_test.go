package window_test

import (
	"context"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/window"
)

func TestOneHugeOutputDoesNotEndTheRun(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			r, s := &reader{reads: 6}, dolgo.NewSession()
			server := dolgotest.NewServer(t, r.model(8000))
			run(t, agentOf(connect(t, api, server), window.Policy{}, filesOf(80_000)), s, "go")
			if n := len(server.Refusals()); n == 0 || n > 3 {
				t.Errorf("the window took %d refusals to learn", n)
			}
			results := resultsOf(s.Request())
			if last := results[len(results)-1]; !strings.Contains(last, "file6.") || len(last) < 5000 {
				t.Errorf("too little is left of the newest result: %.200q", last)
			}
		})
	}
}

// limited refuses requests that do not fit, with the output limit counted if so told.
func limited(turn dolgotest.Turn, tokens *int, numbers, countsOutput bool) dolgotest.Turn {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		size := window.RequestTokens(req)
		if size > *tokens || countsOutput && size+req.Sampling.MaxOutputTokens > *tokens {
			refusal := &dolgo.ModelError{Kind: dolgo.ErrorOverflow, Status: 400, Message: "too long"}
			if numbers {
				refusal.Window, refusal.Tokens = *tokens, size
			}
			return nil, refusal
		}
		return counting(turn, func(*dolgo.Request) dolgo.Usage { return dolgo.Usage{Input: size} })(ctx, req)
	}
}

func TestAnOverflowTeachesTheWindow(t *testing.T) {
	for _, numbers := range []bool{true, false} {
		for _, claimed := range []int{0, 1_000_000} {
			r, s, tokens := &reader{reads: 100, beside: talk(300)}, dolgo.NewSession(), 8000
			model := r.model(claimed)
			model.Then = limited(r.turn, &tokens, numbers, false)
			run(t, agentOf(model, window.Policy{}, filesOf(3000)), s, "go")
			if n := failuresOf(s); n != 1 {
				t.Errorf("numbers %v, claimed window %d: %d failures", numbers, claimed, n)
			}
		}
	}
}

func TestANewSettingOutranksWhatWasLearnt(t *testing.T) {
	r, s, tokens := &reader{reads: 20}, dolgo.NewSession(), 4000
	model := r.model(0)
	model.Then = limited(r.turn, &tokens, true, false)
	run(t, agentOf(model, window.Policy{}, filesOf(3000)), s, "go")
	edits := len(editsOf(s))
	r.reads, tokens = 40, 64_000
	run(t, agentOf(model, window.Policy{Tokens: 64_000}, filesOf(3000)), s, "more")
	if edits == 0 || len(editsOf(s)) != edits {
		t.Errorf("%d edits in the small window, %d in all", edits, len(editsOf(s)))
	}
}

func TestTheOutputLimitIsLoweredBeforeAnythingIsLost(t *testing.T) {
	for _, numbers := range []bool{true, false} {
		r, s, tokens := &reader{}, dolgo.NewSession(), 16_000
		model := r.model(0)
		model.Then = limited(r.turn, &tokens, numbers, true)
		agent := agentOf(model, window.Policy{}, filesOf(3000))
		agent.Sampling.MaxOutputTokens = 10_000
		run(t, agent, s, source(0, 34_000))
		edits := editsOf(s)
		if len(edits) != 1 || edits[0].MaxOutput < 2000 || edits[0].Drop+edits[0].Mask+edits[0].Clip > 0 {
			t.Fatalf("numbers %v: %+v", numbers, edits)
		}
		r.reads = 60
		run(t, agent, s, "now read")
		if n := failuresOf(s); n > 4 {
			t.Errorf("numbers %v: %d failures", numbers, n)
		}
		tokens, agent.Window = 64_000, window.Policy{Tokens: 64_000}
		run(t, agent, s, "the server has a larger window now")
		if got := s.Request().Sampling.MaxOutputTokens; got != 10_000 {
			t.Errorf("numbers %v: the output limit stays at %d", numbers, got)
		}
	}
}

func TestAServerThatAlwaysOverflowsEndsThePrompt(t *testing.T) {
	r, s := &reader{reads: 30, beside: talk(1000)}, dolgo.NewSession()
	model := r.model(0)
	agent := agentOf(model, window.Policy{}, filesOf(3000))
	run(t, agent, s, "go")
	before := len(model.Requests())
	model.Then = dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorOverflow, Message: "too long"})
	_, err := agent.Run(t.Context(), s, "more")
	if sent := len(model.Requests()) - before; err == nil || sent > 18 {
		t.Errorf("%d requests, then %v", sent, err)
	}
}

func TestAMessageLargerThanTheWindowLeavesTheSessionUsable(t *testing.T) {
	r, s, tokens := &reader{}, dolgo.NewSession(), 4000
	model := r.model(0)
	model.Then = limited(r.turn, &tokens, true, false)
	agent := agentOf(model, window.Policy{}, nil)
	if _, err := agent.Run(t.Context(), s, source(0, 40_000)); err == nil || !strings.Contains(err.Error(), "shorter message") {
		t.Fatal(err)
	}
	run(t, agent, s, "a short one")
}

func TestAReplyCutByTheWindowGoesOn(t *testing.T) {
	r, s := &reader{reads: 20}, dolgo.NewSession()
	model := r.model(0)
	agent := agentOf(model, window.Policy{}, filesOf(3000))
	run(t, agent, s, "go")
	agent.Model = dolgotest.NewModel(dolgotest.Reply(dolgo.Reply{
		Message: dolgo.Message{Blocks: []dolgo.Block{dolgo.TextBlock("The first half")}},
		Stop:    dolgo.StopWindow, Usage: dolgo.Usage{Input: s.Tokens(), Output: 10},
	}), dolgotest.Say(" and the second."))
	result, err := agent.Run(t.Context(), s, "explain")
	if err != nil || result.Text != "The first half and the second." || len(editsOf(s)) != 1 {
		t.Errorf("%q, %v, %d edits", result.Text, err, len(editsOf(s)))
	}
}

func TestALearntWindowNeverExceedsTheSetting(t *testing.T) {
	r, tokens := &reader{reads: 30}, 16_000
	model := r.model(0)
	model.Then = limited(r.turn, &tokens, true, true)
	agent := agentOf(model, window.Policy{Tokens: 5000}, filesOf(3000))
	agent.Sampling.MaxOutputTokens = 32_000
	run(t, agent, nil, "go")
	for _, req := range model.Requests() {
		if size := window.RequestTokens(req); size > 5000 {
			t.Fatalf("a request of %d tokens", size)
		}
	}
}
