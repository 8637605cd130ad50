package dolgo_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dolgo-agent/dolgo"
)

func gatedRig(t tester, first ...dolgo.Block) *rig {
	r := newRig(t, blocks(first...), say("Done.")).on(newFaultyStore())
	for _, name := range []string{"free", "gatedA", "gatedB"} {
		tool, _ := counter(name)
		r.with(tool)
	}
	r.Permit = askAbout
	return r
}

func TestAnswersReachTheirOwnCallsAcrossRestarts(t *testing.T) {
	r := gatedRig(t, call("free", ""), call("gatedA", ""), call("gatedB", ""))
	r.run(dolgo.ReasonWaiting)
	r.reopen()
	pending := r.session.Pending()
	equal(t, []any{len(pending), r.session.Info().Status}, []any{2, dolgo.StatusWaiting})
	r.resume(dolgo.ReasonWaiting)

	check(t, r.session.Approve(background, dolgo.Approval{CallID: pending[1].CallID, Note: "Not that."}))
	r.resume(dolgo.ReasonWaiting)
	r.reopen()
	equal(t, r.session.Pending(), pending[:1])
	r.approve(pending[0].CallID, true)
	r.approve(pending[0].CallID, false)
	r.resume(dolgo.ReasonDone)
	contains(t, r.sent(), "[free1] [gatedA1] [The user denied this call. Not that.]")
	if r.session.Approve(background, dolgo.Approval{CallID: pending[0].CallID, Allow: true}) == nil {
		t.Error("a finished call took an approval")
	}
}

func TestTodaysDenialOutranksAnApproval(t *testing.T) {
	r := gatedRig(t, call("gatedA", ""))
	r.run(dolgo.ReasonWaiting)
	r.approve(r.session.Pending()[0].CallID, true)
	r.Permit = func(context.Context, dolgo.Tool, dolgo.Call) dolgo.Decision {
		return dolgo.Decision{Reason: "Read-only."}
	}
	r.resume(dolgo.ReasonDone)
	equal(t, r.results()[0].Text, "Denied. Read-only.")
}

func TestAGrantSettlesTheOtherQuestions(t *testing.T) {
	r := gatedRig(t, call("gatedA", ""), call("gatedB", ""), call("free", ""))
	r.Permit = func(ctx context.Context, tool dolgo.Tool, call dolgo.Call) dolgo.Decision {
		if len(dolgo.InvocationFrom(ctx).Session.Grants()) > 0 {
			return dolgo.Decision{Verdict: dolgo.Allow}
		}
		return askAbout(ctx, tool, call)
	}
	r.when(dolgo.EventToolStart, func(e dolgo.Event) {
		if e.Call.Name == "gatedB" {
			equal(t, len(r.session.Pending()), 0)
		}
	})
	r.run(dolgo.ReasonWaiting)
	check(t, r.session.Approve(background, dolgo.Approval{CallID: r.session.Pending()[0].CallID, Allow: true, Rules: []string{"gated*"}}))
	r.resume(dolgo.ReasonDone)
	r.reopen()
	equal(t, r.session.Grants(), []string{"gated*"})
}

func TestANewPromptClosesWaitingCalls(t *testing.T) {
	r := gatedRig(t, call("gatedA", ""))
	r.run(dolgo.ReasonWaiting)
	r.approve(r.session.Pending()[0].CallID, true)
	r.run(dolgo.ReasonDone)
	contains(t, r.results()[0].Text, "did not run")
	equal(t, len(r.session.Pending()), 0)
}

func TestWaitingForAPersonUsesNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := gatedRig(t, call("gatedA", ""))
		r.Limits.Timeout = time.Minute
		r.run(dolgo.ReasonWaiting)
		time.Sleep(24 * time.Hour)
		r.approve(r.session.Pending()[0].CallID, true)
		r.resume(dolgo.ReasonDone)
	})
}

func TestQuestionsCarryPreviews(t *testing.T) {
	r := gatedRig(t, call("gatedA", `{"a":1}`), call("gatedB", ""))
	r.Tools[1].Preview = func(_ context.Context, args json.RawMessage) string { return "would do " + string(args) }
	r.Tools[2].Preview = func(context.Context, json.RawMessage) string { panic("boom") }
	r.run(dolgo.ReasonWaiting)
	equal(t, r.session.Pending()[0].Preview, `would do {"a":1}`)
	contains(t, r.session.Pending()[1].Preview, "panicked")
}

func TestCancelWhileACallIsJudged(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	r := gatedRig(t, call("free", ""))
	r.Permit = func(context.Context, dolgo.Tool, dolgo.Call) dolgo.Decision { cancel(); return dolgo.Decision{} }
	r.ends(dolgo.ReasonCancelled)(r.Run(ctx, r.session, "go"))
	contains(t, r.results()[0].Text, "did not run")
}
