package dolgo_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestLimitsWarnStopAndResume(t *testing.T) {
	for _, c := range []struct {
		limits dolgo.Limits
		reason dolgo.Reason
		named  string
	}{
		{dolgo.Limits{Turns: 10}, dolgo.ReasonMaxTurns, "10 turns"},
		{dolgo.Limits{Tokens: 10_000}, dolgo.ReasonBudget, "10000 tokens"},
		{dolgo.Limits{Cost: 10}, dolgo.ReasonBudget, "$10"},
		{dolgo.Limits{Timeout: 10 * time.Minute}, dolgo.ReasonTimeout, "600 seconds"},
	} {
		synctest.Test(t, func(t *testing.T) {
			work, _ := counter("work")
			r := newRig(t).with(work)
			r.when(dolgo.EventToolResult, func(dolgo.Event) { time.Sleep(time.Minute) })
			r.model.Then = billed(dolgo.Usage{Input: 500, CacheRead: 500}, use("work", ""))
			r.model.About.Price, r.Limits = &dolgo.Price{Input: 2000}, c.limits
			result := r.run(c.reason)
			contains(t, result.Detail, c.named, "work ×10")
			equal(t, result.Spend, dolgo.Spend{Turns: 10, Cost: dolgo.Cost{USD: 10}, Usage: dolgo.Usage{Input: 5000, CacheRead: 5000}})
			equal(t, len(r.seen(dolgo.EventNotice)), 1)
			lacks(t, transcript(r.model.Requests()[7]), "80%")
			contains(t, transcript(r.model.Requests()[8]), "80%")

			r.reopen()
			r.model.Then = say("Done.")
			check(t, r.Work(background, r.session))
			equal(t, len(r.model.Requests()), 10)
			r.resume(dolgo.ReasonDone)
		})
	}
}

func TestTimeoutInterruptsModelsToolsAndWaits(t *testing.T) {
	for _, turn := range []dolgotest.Turn{dolgotest.Hang("x"), use("slow", ""), throttled(4 * time.Minute)} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, turn).with(blocking("slow", func() {}))
			r.Limits.Timeout = time.Minute
			r.run(dolgo.ReasonTimeout)
			equal(t, r.seen(dolgo.EventResult)[0].Time.Sub(r.events[0].Time), time.Minute)
		})
	}
}

func TestAnswerOnTheLastTurnIsDone(t *testing.T) {
	r := newRig(t, say("Done."))
	r.Limits.Turns = 1
	r.run(dolgo.ReasonDone)
}

// cycle plays the turns over and over.
func cycle(turns ...dolgotest.Turn) dolgotest.Turn {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		return turns[(req.Turn-1)%len(turns)](ctx, req)
	}
}

func TestRepeatsAreNudgedThenStopped(t *testing.T) {
	for name, turn := range map[string]dolgotest.Turn{
		"one call":      use("a", ""),
		"two in turn":   cycle(use("a", ""), use("a", `{"n":2}`)),
		"five in turn":  cycle(use("a", ""), use("a", `{"n":2}`), use("a", `{"n":3}`), use("a", `{"n":4}`), use("a", `{"n":5}`)),
		"unknown tool":  use("b", ""),
		"bad arguments": use("a", "{"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).with(constant("a", "same"))
			r.model.Then = turn
			if turns := r.run(dolgo.ReasonLoop).Turns; turns > 15 {
				t.Errorf("stopped after %d turns", turns)
			}
			equal(t, len(r.seen(dolgo.EventNotice)), 1)
			contains(t, r.sent(), "You are repeating")
		})
	}
}

func TestProgressIsNeverStoppedByTheGuard(t *testing.T) {
	edit := func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		return use("same", fmt.Sprintf(`{"line":%d}`, req.Turn))(ctx, req)
	}
	check := func(name string) dolgotest.Turn { return use("same", `{"run":"`+name+`"}`) }
	for name, turn := range map[string]dolgotest.Turn{
		"new results":               use("poll", ""),
		"edits and the same checks": cycle(edit, check("fmt"), check("vet"), check("build"), check("lint"), check("test")),
		"one new call in a round":   blocks(call("same", ""), call("poll", "")),
	} {
		t.Run(name, func(t *testing.T) {
			poll, _ := counter("poll")
			r := newRig(t).with(poll, constant("same", "FAIL"))
			r.model.Then = turn
			equal(t, r.run(dolgo.ReasonMaxTurns).Turns, 100)
			lacks(t, r.sent(), "repeating")
		})
	}
}

func TestBrokenToolsAreSwitchedOffForThePrompt(t *testing.T) {
	runs := 0
	broken := func(context.Context) (string, error) { runs++; return "", fmt.Errorf("fault %d", runs) }
	both := blocks(call("a", ""), call("b", ""))
	r := newRig(t, both, both, both, both, say("My best guess."), both, say("Done.")).with(tool("a", broken), tool("b", broken))
	r.run(dolgo.ReasonDone)
	equal(t, runs, 6)
	contains(t, transcript(r.model.Requests()[3]), "a broke 3 times", "b broke 3 times", "best answer")
	equal(t, len(r.model.Requests()[4].Tools), 2)
	r.run(dolgo.ReasonDone)
	equal(t, runs, 8)
}

func TestOnlyBreaksInARowCount(t *testing.T) {
	boom, no := errors.New("boom"), dolgo.Decline("no")
	outcomes := []error{no, no, no, boom, boom, nil, boom, boom, no}
	r := newRig(t, manyCalls("t", len(outcomes)), say("Done.")).with(tool("t", func(context.Context) (string, error) {
		err := outcomes[0]
		outcomes = outcomes[1:]
		return "", err
	}))
	r.run(dolgo.ReasonDone)
	equal(t, len(outcomes), 0)
	lacks(t, r.sent(), "switched off")
}

func TestPrices(t *testing.T) {
	price := &dolgo.Price{Input: 1, Output: 2, CacheRead: 4, CacheWrite: 8, LongAbove: 3e6, Long: &dolgo.Price{Input: 10}}
	equal(t, price.Of(dolgo.Usage{Input: 1e6, Output: 1e6, CacheRead: 1e6, CacheWrite: 1e6}).String(), "$15.0000")
	equal(t, price.Of(dolgo.Usage{Input: 4e6}).USD, 40)
	equal(t, (*dolgo.Price)(nil).Of(dolgo.Usage{}).Add(dolgo.Cost{USD: 1}).String(), "unknown")
}
