package dolgo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	say, use, call, blocks = dolgotest.Say, dolgotest.Use, dolgotest.Call, dolgotest.Blocks
	background             = context.Background()
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// A rig is an agent with a scripted model whose every request is checked.
type rig struct {
	dolgo.Agent
	t       tester
	model   *dolgotest.Model
	session *dolgo.Session
	events  []dolgo.Event
}

func newRig(t tester, script ...dolgotest.Turn) *rig {
	r := &rig{t: t, model: dolgotest.NewModel(script...), session: dolgo.NewSession()}
	r.Model, r.OnEvent = r.model, func(e dolgo.Event) { r.events = append(r.events, e) }
	r.AroundModel = append(r.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc {
		return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
			if err := dolgotest.CheckRequest(req); err != nil {
				t.Errorf("invalid request: %v\n%s", err, transcript(req))
			}
			return next(ctx, req)
		}
	})
	return r
}

func (r *rig) with(tools ...dolgo.Tool) *rig {
	r.Tools = append(r.Tools, tools...)
	return r
}

func (r *rig) run(want dolgo.Reason) dolgo.Result {
	r.t.Helper()
	return r.ends(want)(r.Run(background, r.session, "go"))
}

func (r *rig) resume(want dolgo.Reason) dolgo.Result {
	r.t.Helper()
	return r.ends(want)(r.Resume(background, r.session))
}

func (r *rig) ends(want dolgo.Reason) func(dolgo.Result, error) dolgo.Result {
	return func(result dolgo.Result, err error) dolgo.Result {
		r.t.Helper()
		if _, stopped := errors.AsType[*dolgo.StopError](err); result.Reason != want || stopped == (want == dolgo.ReasonDone) {
			r.t.Fatalf("ended as %q with error %v, want %q", result.Reason, err, want)
		}
		return result
	}
}

// reopen forgets all that the process knew of the session.
func (r *rig) reopen() {
	r.t.Helper()
	s, err := dolgo.OpenSession(background, r.session.Store(), r.session.ID())
	check(r.t, err)
	r.session = s
}

func (r *rig) on(store dolgo.Store) *rig {
	s, err := dolgo.CreateSession(background, store, dolgo.SessionInfo{})
	check(r.t, err)
	r.session = s
	return r
}

// when also calls do for each event of a type.
func (r *rig) when(kind dolgo.EventType, do func(dolgo.Event)) {
	record := r.OnEvent
	r.OnEvent = func(e dolgo.Event) {
		if record(e); e.Type == kind {
			do(e)
		}
	}
}

func (r *rig) seen(kind dolgo.EventType) []dolgo.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e dolgo.Event) bool { return e.Type != kind })
}

func (r *rig) log() []dolgo.Event {
	log, err := r.session.Events(background)
	check(r.t, err)
	return log
}

// sent is the last request as text.
func (r *rig) sent() string {
	requests := r.model.Requests()
	return transcript(requests[len(requests)-1])
}

func (r *rig) results() (results []*dolgo.ToolResult) {
	for _, m := range r.session.Request().Messages {
		for _, b := range m.Blocks {
			if b.Result != nil {
				results = append(results, b.Result)
			}
		}
	}
	return results
}

func (r *rig) approve(callID string, allow bool) {
	r.t.Helper()
	check(r.t, r.session.Approve(background, dolgo.Approval{CallID: callID, Allow: allow}))
}

// transcript shows a line for each message.
func transcript(req *dolgo.Request) string {
	var lines []string
	for _, m := range req.Messages {
		line := string(m.Role) + ":"
		for _, b := range m.Blocks {
			switch b.Type {
			case dolgo.BlockText:
				line += " " + b.Text
			case dolgo.BlockCall:
				line += fmt.Sprintf(" %s(%s)", b.Call.Name, b.Call.Args)
			case dolgo.BlockResult:
				line += fmt.Sprintf(" [%s]%s", b.Result.Text, strings.Repeat("<image>", len(b.Result.Images)))
			default:
				line += fmt.Sprintf(" <%s>%s", b.Type, b.Text)
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func tool(name string, run func(context.Context) (string, error)) dolgo.Tool {
	return dolgo.RawTool(name, "", nil, func(ctx context.Context, _ json.RawMessage) (dolgo.Output, error) {
		text, err := run(ctx)
		return dolgo.Output{Text: text}, err
	})
}

func constant(name, text string) dolgo.Tool {
	return tool(name, func(context.Context) (string, error) { return text, nil })
}

// counter is a tool that says how often it has run.
func counter(name string) (dolgo.Tool, *atomic.Int64) {
	runs := new(atomic.Int64)
	return tool(name, func(context.Context) (string, error) { return fmt.Sprint(name, runs.Add(1)), nil }), runs
}

// blocking is a tool that calls started and then waits to be interrupted.
func blocking(name string, started func()) dolgo.Tool {
	return tool(name, func(ctx context.Context) (string, error) {
		started()
		<-ctx.Done()
		return "", ctx.Err()
	})
}

func readOnly(tool dolgo.Tool) dolgo.Tool {
	tool.ReadOnly = true
	return tool
}

func stopped(stop dolgo.StopReason, content ...dolgo.Block) dolgotest.Turn {
	return dolgotest.Reply(dolgo.Reply{Stop: stop, Message: dolgo.Message{Blocks: content}})
}

func billed(usage dolgo.Usage, turn dolgotest.Turn) dolgotest.Turn {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		reply, err := turn(ctx, req)
		reply.Usage = usage
		return reply, err
	}
}

func fails(kind dolgo.ErrorKind) dolgotest.Turn {
	return dolgotest.Fail(&dolgo.ModelError{Kind: kind, Message: string(kind)})
}

// askAbout is a Permit that asks about the tools whose names begin with "gated".
func askAbout(_ context.Context, tool dolgo.Tool, _ dolgo.Call) dolgo.Decision {
	if strings.HasPrefix(tool.Name, "gated") {
		return dolgo.Decision{Verdict: dolgo.Ask, Reason: "it is gated"}
	}
	return dolgo.Decision{Verdict: dolgo.Allow}
}

// windowFunc is a Window made of its Fit.
type windowFunc func(dolgo.View) *dolgo.Edit

func (f windowFunc) Fit(_ context.Context, view dolgo.View) (*dolgo.Edit, error) { return f(view), nil }
func (windowFunc) Check(dolgo.View, *dolgo.Reply) string                         { return "" }

var errDiskFull = errors.New("disk full")

// A faultyStore keeps events as JSON would, and fails the appends that fault picks.
type faultyStore struct {
	dolgo.Store
	fault func(events []dolgo.Event) (fail, afterWrite bool)
}

func newFaultyStore() *faultyStore { return &faultyStore{Store: dolgo.NewMemoryStore()} }

func (s *faultyStore) Append(ctx context.Context, info dolgo.SessionInfo, events []dolgo.Event) error {
	var fail, afterWrite bool
	if s.fault != nil {
		fail, afterWrite = s.fault(events)
	}
	if fail && !afterWrite {
		return errDiskFull
	}
	stored := make([]dolgo.Event, len(events))
	for i, e := range events {
		line, err := e.MarshalJSON()
		if err = errors.Join(err, stored[i].UnmarshalJSON(line)); err != nil {
			return err
		}
		stored[i].Posted = e.Posted
	}
	if err := s.Store.Append(ctx, info, stored); err != nil || !fail {
		return err
	}
	return errDiskFull
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got:\n%+v\nwant:\n%+v", got, want)
	}
}

func contains(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t tester, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Fatalf("%q is in:\n%s", part, text)
	}
}

func is(t tester, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("the error is %v, want %v", err, target)
	}
}
