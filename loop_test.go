package dolgo_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestTypoTaskTakesThreeRequests(t *testing.T) {
	edit, _ := counter("edit")
	r := newRig(t, use("read", ""), blocks(call("edit", `{"n":1}`), call("edit", `{"n": 2}`)), say("Fixed."), say("Two.")).
		with(readOnly(constant("read", "teh")), edit)
	r.System = "Fix typos."
	result := r.run(dolgo.ReasonDone)
	equal(t, result.Text, "Fixed.")
	equal(t, result.Turns, 3)
	for i, req := range r.model.Requests() {
		equal(t, []any{req.Turn, len(req.Messages), req.System, req.Tools[0].Name}, []any{i + 1, 2*i + 1, "Fix typos.", "edit"})
	}

	equal(t, r.ends(dolgo.ReasonDone)(r.Run(background, r.session, "How many?")).Turns, 1)
	equal(t, r.sent(), `user: go
assistant: read({})
user: [teh]
assistant: edit({"n":1}) edit({"n":2})
user: [edit1] [edit2]
assistant: Fixed.
user: How many?`)
	equal(t, r.session.Info().Spend.Turns, 4)
}

func TestStreamGivesEveryEventInOrder(t *testing.T) {
	noisy := tool("noisy", func(ctx context.Context) (string, error) {
		dolgo.InvocationFrom(ctx).Progress("half way")
		return "ok", nil
	})
	r := newRig(t, blocks(dolgotest.Think("hm"), call("noisy", "")), say("Done.")).with(noisy)
	var kinds []dolgo.EventType
	for event, err := range r.Stream(background, r.session, "go") {
		check(t, err)
		kinds = append(kinds, event.Type)
	}
	equal(t, fmt.Sprint(kinds), "[setup input request thinking reply tool_start progress tool_result request delta reply result]")
	equal(t, slices.DeleteFunc(r.events, func(e dolgo.Event) bool { return e.Seq == 0 }), r.log())
}

func TestLeavingAStreamCancelsBeforeTheToolRuns(t *testing.T) {
	write, runs := counter("write")
	r := newRig(t, use("write", "")).with(write)
	for event, err := range r.Stream(background, r.session, "go") {
		if check(t, err); event.Type == dolgo.EventToolStart {
			break
		}
	}
	equal(t, runs.Load(), 0)
	contains(t, r.results()[0].Text, "did not run")
	equal(t, r.seen(dolgo.EventResult)[0].Result.Reason, dolgo.ReasonCancelled)
}

func TestStepsFromFreshProcessesMatchOneRun(t *testing.T) {
	script := []dolgotest.Turn{blocks(call("a", ""), call("a", `{"n":2}`)), say("Done.")}
	whole, stepped := newRig(t, script...).with(constant("a", "ok")), newRig(t, script...).with(constant("a", "ok"))
	whole.run(dolgo.ReasonDone)
	check(t, stepped.on(newFaultyStore()).session.Send(background, "go"))
	for more := true; more; {
		before := len(stepped.model.Requests()) + len(stepped.seen(dolgo.EventToolResult))
		stepped.reopen()
		var err error
		more, err = stepped.Step(background, stepped.session)
		check(t, err)
		if did := len(stepped.model.Requests()) + len(stepped.seen(dolgo.EventToolResult)) - before; did > 1 {
			t.Fatalf("one step did %d things", did)
		}
	}
	equal(t, stepped.sent(), whole.sent())
	equal(t, stepped.resume(dolgo.ReasonDone).Text, "Done.")
}

func TestCancelGivesEveryCallOneResult(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	r := newRig(t, blocks(call("quick", ""), call("slow", ""), call("slow", "")), say("Hello.")).
		with(constant("quick", "ok"), blocking("slow", cancel))
	result, err := r.Run(ctx, r.session, "go")
	is(t, err, context.Canceled)
	contains(t, r.ends(dolgo.ReasonCancelled)(result, err).Detail, "quick ×1")
	r.run(dolgo.ReasonDone)
	results := r.results()
	equal(t, results[0].Text, "ok")
	contains(t, results[1].Text, "outcome unknown")
	contains(t, results[2].Text, "did not run")
}

func TestCancelInMidReplyLeavesNothingInHistory(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	r := newRig(t, dolgotest.Hang(" "), say("Hello."))
	r.when(dolgo.EventDelta, func(dolgo.Event) { cancel() })
	r.ends(dolgo.ReasonCancelled)(r.Run(ctx, r.session, "first"))
	r.run(dolgo.ReasonDone)
	equal(t, r.sent(), "user: first\nuser: go")
}

func TestContextDeadlineIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(background, time.Minute)
		defer cancel()
		r := newRig(t, dolgotest.Hang(""))
		r.ends(dolgo.ReasonTimeout)(r.Run(ctx, r.session, "go"))
	})
}

func TestSuspendLeavesThePromptToTheNextRunner(t *testing.T) {
	ctx, suspend := context.WithCancelCause(background)
	r := newRig(t, use("read", ""), say("Done.")).with(readOnly(blocking("read", func() { suspend(dolgo.ErrSuspend) })))
	_, err := r.Run(ctx, r.session, "go")
	is(t, err, dolgo.ErrSuspend)
	r.reopen()
	equal(t, r.session.Info().Status, dolgo.StatusRunning)
	r.Tools = []dolgo.Tool{readOnly(constant("read", "again"))}
	check(t, r.Work(background, r.session))
	equal(t, r.sent(), "user: go\nassistant: read({})\nuser: [again]")
}

// mailSlot is a store that tells when its inbox is read.
type mailSlot struct {
	dolgo.Store
	opened func()
}

func (s mailSlot) Inbox(ctx context.Context, id string) ([]dolgo.Event, error) {
	s.opened()
	return s.Store.Inbox(ctx, id)
}

func TestSuspendWhileTheInboxIsRead(t *testing.T) {
	ctx, suspend := context.WithCancelCause(background)
	r := newRig(t).on(mailSlot{dolgo.NewMemoryStore(), func() { suspend(dolgo.ErrSuspend) }})
	check(t, r.session.Send(ctx, "go"))
	is(t, r.Work(ctx, r.session), dolgo.ErrSuspend)
	equal(t, r.session.Info().Status, dolgo.StatusRunning)
}

func TestSuspendAfterTheAnswerChangesNothing(t *testing.T) {
	ctx, suspend := context.WithCancelCause(background)
	r := newRig(t, say("Done."))
	r.when(dolgo.EventResult, func(dolgo.Event) { suspend(dolgo.ErrSuspend) })
	r.ends(dolgo.ReasonDone)(r.Run(ctx, r.session, "go"))
}

func TestMessagesJoinOnceTheRoundIsAnswered(t *testing.T) {
	r := newRig(t, blocks(call("a", ""), call("b", "")), say("Done."))
	r.with(constant("b", "B"), tool("a", func(ctx context.Context) (string, error) { return "A", r.session.Send(ctx, "in Korean") }))
	r.run(dolgo.ReasonDone)
	equal(t, r.sent(), "user: go\nassistant: a({}) b({})\nuser: [A] [B]\nuser: in Korean")
}

func TestMessageDuringTheLastReplyIsAnswered(t *testing.T) {
	r := newRig(t, say("One."), say("Two."))
	r.when(dolgo.EventDelta, func(e dolgo.Event) {
		if e.Text == "One." {
			check(t, r.session.Send(background, "more"))
		}
	})
	equal(t, r.run(dolgo.ReasonDone).Text, "Two.")
	equal(t, len(r.seen(dolgo.EventResult)), 2)
}

func (r *rig) post(event dolgo.Event) {
	check(r.t, r.session.Store().Post(background, r.session.ID(), "", event))
}

func TestQueuedCancelSparesLaterMessages(t *testing.T) {
	for name, next := range map[string]func(*rig){
		"Run":  func(r *rig) { r.run(dolgo.ReasonDone) },
		"Work": func(r *rig) { check(t, r.session.Send(background, "go")); check(t, r.Work(background, r.session)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, say("Done."))
			check(t, r.session.Send(background, "first"))
			r.post(dolgo.Event{Type: dolgo.EventCancel})
			next(r)
			ends := r.seen(dolgo.EventResult)
			equal(t, []dolgo.Reason{ends[0].Result.Reason, ends[1].Result.Reason}, []dolgo.Reason{dolgo.ReasonCancelled, dolgo.ReasonDone})
		})
	}
}

func TestBadMailDoesNotBlockTheInbox(t *testing.T) {
	r := newRig(t, say("Done."))
	for _, kind := range []dolgo.EventType{dolgo.EventInput, dolgo.EventApproval, dolgo.EventReply, "novel"} {
		r.post(dolgo.Event{Type: kind})
	}
	r.run(dolgo.ReasonDone)
	r.reopen()
	equal(t, r.sent(), "user: go")
}

func TestASecondRunnerIsRefused(t *testing.T) {
	r := newRig(t, say("Done."))
	r.when(dolgo.EventDelta, func(dolgo.Event) {
		_, err := r.Run(background, r.session, "me too")
		is(t, err, dolgo.ErrBusy)
	})
	r.run(dolgo.ReasonDone)
}

func TestBadAgentsAndPromptsAreRefusedUpFront(t *testing.T) {
	model := dolgotest.NewModel()
	for want, agent := range map[string]dolgo.Agent{
		"no Model":        {},
		"needs a price":   {Model: model, Limits: dolgo.Limits{Cost: 1}},
		"two tools":       {Model: model, Tools: []dolgo.Tool{constant("a", ""), constant("a", "")}},
		"tool name":       {Model: model, Tools: []dolgo.Tool{constant("읽기", "")}},
		"no Run":          {Model: model, Tools: []dolgo.Tool{dolgo.RawTool("a", "", nil, nil)}},
		`no type "str"`:   {Model: model, Schema: json.RawMessage(`{"items":{"properties":{"a":{"type":"str"}}}}`)},
		"answer's schema": {Model: model, Schema: json.RawMessage(`{`)},
	} {
		_, err := agent.Run(background, nil, "go")
		contains(t, fmt.Sprint(err), want)
	}
	_, err := dolgo.Agent{Model: model}.Run(background, nil, " \n")
	contains(t, fmt.Sprint(err), "empty")
	_, err = dolgo.Agent{Model: model}.Resume(background, dolgo.NewSession())
	contains(t, fmt.Sprint(err), "no prompt")
	equal(t, len(model.Requests()), 0)
}

func TestMiddlewareNestsFirstOutermost(t *testing.T) {
	r := newRig(t, use("a", ""), say("Done")).with(constant("a", "ok"))
	for _, mark := range []string{"1", "2"} {
		r.AroundTool = append(r.AroundTool, func(next dolgo.ToolFunc) dolgo.ToolFunc {
			return func(ctx context.Context, call dolgo.Call) (dolgo.Output, error) {
				out, err := next(ctx, call)
				out.Text += mark
				return out, err
			}
		})
		r.AroundModel = append(r.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc {
			return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
				changed := *req
				changed.System += mark
				return next(ctx, &changed)
			}
		})
	}
	r.run(dolgo.ReasonDone)
	equal(t, r.results()[0].Text, "ok21")
	equal(t, r.model.Requests()[1].System, "12")
}

func TestRebuildTakesInTheInbox(t *testing.T) {
	r := newRig(t, say("Done."))
	r.AroundModel = append(r.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc {
		return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
			if len(req.Messages) > 1 {
				return next(ctx, req)
			}
			check(t, r.session.Send(ctx, "and this"))
			return nil, dolgo.ErrRebuild
		}
	})
	r.run(dolgo.ReasonDone)
	equal(t, r.sent(), "user: go\nuser: and this")
}
