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

func TestRetriesBackOffThenKeepTheFragment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.model.Then = dolgotest.Cut("Half a sen")
		result := r.run(dolgo.ReasonError)
		contains(t, result.Text, "Half a sen", "incomplete")
		failures := r.seen(dolgo.EventFailure)
		equal(t, len(failures), 4)
		for i, e := range failures[:3] {
			wait := time.Duration(e.Failure.WaitMillis) * time.Millisecond
			if most := time.Second << i; wait > most || wait < most*3/4 {
				t.Errorf("wait %d is %v", i+1, wait)
			}
			equal(t, failures[i+1].Time.Sub(e.Time), wait)
			equal(t, r.seen(dolgo.EventDelta)[i].Attempt, e.Attempt)
		}

		r.model.Then = say("Whole.")
		equal(t, r.resume(dolgo.ReasonDone).Text, "Whole.")
		equal(t, r.sent(), "user: go")
	})
}

func TestWaitingInMiddlewareIsNotTheModelsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(wait time.Duration, next dolgo.ModelFunc) dolgo.ModelFunc {
			return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
				time.Sleep(wait)
				return next(ctx, req)
			}
		}
		r := newRig(t, slow(time.Second, say("Done.")))
		r.AroundModel = append(r.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc { return slow(time.Minute, next) })
		r.run(dolgo.ReasonDone)
		equal(t, r.seen(dolgo.EventReply)[0].Millis, 1000)
	})
}

func throttled(wait time.Duration) dolgotest.Turn {
	return dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorTransient, Message: "slow down", RetryAfter: wait})
}

func TestRetryAfterIsObeyedAndFailuresAreBilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, throttled(42*time.Second), billed(dolgo.Usage{Input: 10}, dolgotest.Cut("x")), billed(dolgo.Usage{Input: 5}, say("Done.")))
		equal(t, r.run(dolgo.ReasonDone).Usage.Input, 15)
		failures := r.seen(dolgo.EventFailure)
		equal(t, failures[1].Time.Sub(failures[0].Time), 42*time.Second)
	})
}

func TestCancelEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		time.AfterFunc(time.Second, cancel)
		r := newRig(t, throttled(time.Minute))
		r.ends(dolgo.ReasonCancelled)(r.Run(ctx, r.session, "go"))
		equal(t, len(r.model.Requests()), 1)
	})
}

func TestMailDuringAWaitComesBeforeTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, throttled(time.Minute))
		time.AfterFunc(time.Second, func() { r.post(dolgo.Event{Type: dolgo.EventCancel}) })
		r.run(dolgo.ReasonCancelled)
		equal(t, len(r.model.Requests()), 1)
	})
}

func TestSomeErrorsAreNeverRetried(t *testing.T) {
	for want, turn := range map[string]dolgotest.Turn{
		"Add credit": dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorQuota, Message: "spent", Advice: "Add credit."}),
		"auth":       fails(dolgo.ErrorAuth),
		"overflow":   fails(dolgo.ErrorOverflow),
		"336h":       throttled(14 * 24 * time.Hour),
		"odd":        dolgotest.Fail(errors.New("odd")),
		"no reply":   dolgotest.Fail(nil),
	} {
		r := newRig(t, turn)
		result, err := r.Run(background, r.session, "go")
		contains(t, r.ends(dolgo.ReasonError)(result, err).Detail, want)
		_, typed := errors.AsType[*dolgo.ModelError](err)
		equal(t, []any{typed, len(r.model.Requests())}, []any{true, 1})
	}
	r := newRig(t, fails(dolgo.ErrorTransient))
	r.MaxRetries = -1
	r.run(dolgo.ReasonError)
	equal(t, len(r.model.Requests()), 1)
}

func TestCallsOfUnusableRepliesNeverRun(t *testing.T) {
	for stop, want := range map[dolgo.StopReason]dolgo.Reason{
		dolgo.StopLength:  dolgo.ReasonDone,
		dolgo.StopInvalid: dolgo.ReasonDone,
		dolgo.StopRefusal: dolgo.ReasonRefusal,
		dolgo.StopWindow:  dolgo.ReasonError,
		dolgo.StopUnknown: dolgo.ReasonError,
	} {
		write, runs := counter("write")
		r := newRig(t, stopped(stop, dolgo.TextBlock("Writing."), call("write", `{}`)), say("Done."), say("Done.")).with(write)
		r.run(want)
		r.run(dolgo.ReasonDone)
		equal(t, runs.Load(), 0)
	}
}

func TestCutAnswerIsJoinedToItsEnd(t *testing.T) {
	cut := stopped(dolgo.StopLength, dolgo.TextBlock("It is "), dolgotest.Think("dangling"))
	r := newRig(t, cut, say("sunny."))
	equal(t, r.run(dolgo.ReasonDone).Text, "It is sunny.")
	lacks(t, r.sent(), "dangling")

	r = newRig(t, cut, say(""), stopped(dolgo.StopInvalid), say("sunny."))
	equal(t, r.run(dolgo.ReasonDone).Text, "It is sunny.")

	r = newRig(t, cut, say("sunny."))
	r.Limits.Turns = 1
	r.run(dolgo.ReasonMaxTurns)
	equal(t, r.resume(dolgo.ReasonDone).Text, "It is sunny.")
}

func TestUnusableRepliesAreNotAskedForForEver(t *testing.T) {
	serverTool := dolgo.Block{Type: dolgo.BlockOpaque, Raw: []byte(`{"type":"server_tool_use"}`)}
	for want, c := range map[string]struct {
		turn     dolgotest.Turn
		reason   dolgo.Reason
		requests int
	}{
		"empty":   {blocks(dolgotest.Think("hm"), dolgo.TextBlock(" ")), dolgo.ReasonError, 4},
		"cut off": {stopped(dolgo.StopLength, dolgo.TextBlock("and")), dolgo.ReasonError, 4},
		"paused":  {stopped(dolgo.StopPause, serverTool), dolgo.ReasonLoop, 21},
	} {
		r := newRig(t)
		r.model.Then = c.turn
		contains(t, r.run(c.reason).Detail, want)
		equal(t, len(r.model.Requests()), c.requests)
	}
}

func TestStructuredAnswerIsMended(t *testing.T) {
	r := newRig(t, say("Seoul"), say(`{"town":"Seoul"}`), say("```json\n{\"city\":\"Seoul\"}\n```"))
	answer, result, err := dolgo.RunAs[place](background, r.Agent, r.session, "Where?")
	check(t, err)
	equal(t, answer, place{City: "Seoul"})
	equal(t, result.Text, `{"city":"Seoul"}`)
	contains(t, r.sent(), `"required":["city"]`, "town", "Not accepted")

	r.model.Then = say("Seoul")
	_, _, err = dolgo.RunAs[place](background, r.Agent, r.session, "Where?")
	contains(t, fmt.Sprint(err), "does not fit the schema")
}
