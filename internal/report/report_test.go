package report_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/internal/report"
	"github.com/dolgo-agent/dolgo/provider"
	"github.com/dolgo-agent/dolgo/window"
)

const key = "fake-key-0123456789"

var longSystem = strings.Repeat("Keep to the house rules. ", 300)

func connect(t *testing.T, name string, script ...dolgotest.Turn) (dolgo.Model, *dolgotest.Server) {
	model := dolgotest.NewModel(script...)
	model.Then = dolgotest.Say("Done.")
	server := dolgotest.NewServer(t, model)
	opened, err := provider.Open(name, provider.Options{BaseURL: server.URL, APIKey: key, Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	return opened, server
}

func echo(name string) dolgo.Tool {
	return dolgo.RawTool(name, "Echo.", nil, func(_ context.Context, args json.RawMessage) (dolgo.Output, error) {
		return dolgo.Output{Text: string(args) + strings.Repeat(" and so on, for a while longer.", 60)}, nil
	})
}

func logOf(s *dolgo.Session) []dolgo.Event {
	log, _ := s.Events(context.Background())
	return log
}

func causeOf(miss *report.Miss) report.Cause {
	if miss == nil {
		return ""
	}
	return miss.Cause
}

func used(usage dolgo.Usage) dolgotest.Turn {
	return dolgotest.Reply(dolgo.Reply{Message: dolgo.Message{Blocks: []dolgo.Block{dolgo.TextBlock(strings.Repeat("Done. ", 200))}}, Usage: usage})
}

func TestEachMissIsForeseenAndExplained(t *testing.T) {
	write, hit := dolgo.Usage{CacheWrite: 5000}, dolgo.Usage{CacheRead: 5000, CacheWrite: 50}
	var now time.Time
	for _, c := range []struct {
		want          report.Cause
		first, second dolgo.Usage
		change        func(*dolgo.Agent, *dolgo.Session)
	}{
		{"", write, hit, nil},
		{"", write, hit, func(*dolgo.Agent, *dolgo.Session) { now = now.Add(4 * time.Minute) }},
		{report.MissExpired, write, write, func(*dolgo.Agent, *dolgo.Session) { now = now.Add(6 * time.Minute) }},
		{report.MissSystem, write, write, func(a *dolgo.Agent, _ *dolgo.Session) { a.System = "New." }},
		{report.MissTools, write, write, func(a *dolgo.Agent, _ *dolgo.Session) { a.Tools = []dolgo.Tool{echo("more")} }},
		{report.MissEffort, write, write, func(a *dolgo.Agent, _ *dolgo.Session) { a.Sampling.Effort = "low" }},
		{report.MissModel, write, write, func(a *dolgo.Agent, _ *dolgo.Session) { a.Model.(*dolgotest.Model).About.Name = "other" }},
		{report.MissEdit, write, dolgo.Usage{CacheRead: 500, CacheWrite: 100}, func(a *dolgo.Agent, _ *dolgo.Session) { a.Window = window.Policy{MaxHistory: 2} }},
		{report.MissTooSmall, dolgo.Usage{Input: 300}, dolgo.Usage{Input: 400}, nil},
		{report.MissNoCaching, dolgo.Usage{Input: 5000}, dolgo.Usage{Input: 5100}, nil},
		{report.MissUnknown, write, write, nil},
	} {
		now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		model, s := dolgotest.NewModel(used(c.first), used(c.second)), dolgo.NewSession()
		model.About.Name = "anthropic/claude-opus-5-5"
		var forecast report.Forecast
		agent := dolgo.Agent{Model: model, Now: func() time.Time { return now }}
		agent.AroundModel = append(agent.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc {
			return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
				forecast = report.Foresee(logOf(s), req, &dolgo.Price{Input: 4, CacheWrite: 5}, now)
				return next(ctx, req)
			}
		})
		_, _ = agent.Run(t.Context(), s, "one")
		if c.change != nil {
			c.change(&agent, s)
		}
		_, _ = agent.Run(t.Context(), s, "two")

		turns := report.Turns(logOf(s))
		if len(turns) != 2 || causeOf(turns[0].Miss) != report.MissFirst || causeOf(turns[1].Miss) != c.want || turns[1].Prompt != 2 {
			t.Errorf("want %q, got %+v", c.want, turns[1].Miss)
		}
		if got := causeOf(forecast.Miss); got != c.want && c.want != report.MissUnknown {
			t.Errorf("want %q, foresaw %q", c.want, got)
		}
	}
}

func TestNoCachingIsForeseenOnlyAfterAMiss(t *testing.T) {
	for want, second := range map[report.Cause]dolgo.Usage{"": {CacheRead: 700, Input: 200}, report.MissNoCaching: {Input: 900}} {
		s := dolgo.NewSession()
		agent := dolgo.Agent{Model: dolgotest.NewModel(used(dolgo.Usage{Input: 700}), used(second))}
		for _, want := range []report.Cause{"", want} {
			_, _ = agent.Run(t.Context(), s, "go")
			if miss := report.Foresee(logOf(s), s.Request(), nil, time.Now()).Miss; causeOf(miss) != want {
				t.Errorf("with %+v foresaw %+v, want %q", second, miss, want)
			}
		}
	}
}

func TestRowsAddUpToTheSessionsBill(t *testing.T) {
	busy := dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorTransient, Status: 529, Message: "overloaded", RetryAfter: time.Millisecond})
	model, _ := connect(t, "anthropic/claude-opus-5-5", busy,
		dolgotest.Blocks(dolgotest.Call("echo", `{}`), dolgotest.Call("task", `{"prompt":"help"}`)),
		dolgotest.Say("The subagent's answer."), dolgotest.Say("Done."), dolgotest.Say("A summary."),
		dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorAuth, Message: "no"}))
	agent := dolgo.Agent{Model: model, System: longSystem, Window: window.Policy{}}
	agent.Tools = []dolgo.Tool{echo("echo"), dolgo.Agent{Model: model}.Tool("task", "Help.")}
	s := dolgo.NewSession()
	_, _ = agent.Run(t.Context(), s, "one")
	_, _ = agent.Compact(t.Context(), s)
	_, _ = agent.Run(t.Context(), s, "two")

	turns := report.Turns(logOf(s))
	var rows []string
	for _, turn := range turns {
		rows = append(rows, fmt.Sprint(turn.Prompt, turn.Turn, " ", turn.Stop, turn.Calls, len(turn.Failures), turn.Subagents.Turns))
	}
	if want := []string{"1 1 calls[echo task] 1 1", "1 3 end[] 0 0", "1 0 summary[] 0 0", "2 1 failed[] 1 0"}; !slices.Equal(rows, want) {
		t.Errorf("rows %q", rows)
	}
	got, want := report.Total(turns), s.Info().Spend
	if got.Usage != want.Usage || got.Turns != want.Turns || math.Abs(got.Cost.USD-want.Cost.USD) > 1e-9 || got.Cost.USD == 0 {
		t.Errorf("rows give %+v, the session %+v", got, want)
	}
	if rate := report.HitRate(turns[1].Usage); rate < 0.5 || turns[1].Miss != nil {
		t.Errorf("hit rate %v, %+v", rate, turns[1].Miss)
	}
	if _, err := json.Marshal(turns); err != nil {
		t.Error(err)
	}
}

func TestForecastsNameWhatIsNewAndComeNearTheBill(t *testing.T) {
	model, _ := connect(t, "anthropic/claude-opus-5-5", dolgotest.Use("echo", `{"n":1}`), dolgotest.Use("echo", `{"n":"\u001b[2J"}`))
	s := dolgo.NewSession()
	var kinds []string
	agent := dolgo.Agent{Model: model, System: longSystem, Tools: []dolgo.Tool{echo("echo")}}
	agent.AroundModel = append(agent.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc {
		return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
			forecast := report.Foresee(logOf(s), req, model.Info().Price, time.Now())
			reply, err := next(ctx, req)
			if err != nil {
				return nil, err
			}
			input := reply.Usage
			input.Output = 0
			if ratio := forecast.Cost.USD / model.Info().Price.Of(input).USD; ratio < 0.6 || ratio > 1.5 || forecast.Usage.CacheRead != input.CacheRead {
				t.Errorf("foresaw %+v, billed %+v", forecast.Usage, input)
			}
			for _, part := range forecast.New {
				kinds = append(kinds, fmt.Sprint(part.Kind, part.Message))
			}
			return reply, nil
		}
	})
	if _, err := agent.Run(t.Context(), s, "안녕\x1b[2J"); err != nil {
		t.Fatal(err)
	}
	if want := []string{"system0", "tool0", "user1", "assistant2", "results3", "assistant4", "results5"}; !slices.Equal(kinds, want) {
		t.Errorf("new parts %q", kinds)
	}

	parts, sum := report.Parts(s.Request(), s.Tokens()), 0
	for _, tokens := range report.Totals(parts) {
		sum += tokens
	}
	if sum != s.Tokens() || parts[2].Label != "안녕␛[2J" {
		t.Errorf("%d of %d tokens in %+v", sum, s.Tokens(), parts)
	}
}

func TestTraceWritesEachAttemptAndNumbersOn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "trace")
	model, server := connect(t, "anthropic/claude-opus-5-5", dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorAuth, Message: "bad key " + key}))
	for range 2 {
		trace, err := report.Trace(dir, model)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = dolgo.Agent{Model: model, AroundModel: []func(dolgo.ModelFunc) dolgo.ModelFunc{trace}}.Run(t.Context(), nil, "안녕")
	}
	for name, want := range map[string][]byte{
		"01_request.json": server.Bodies()[0], "01_response.json": []byte(`"kind": "auth"`),
		"02_request.json": server.Bodies()[1], "02_response.json": []byte(`"text": "Done."`),
	} {
		path := filepath.Join(dir, name)
		data, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(data, want) || !json.Valid(data) || bytes.Contains(data, []byte(key)) {
			t.Fatalf("%s: %v\n%s", name, err, data)
		}
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestATraceThatCannotBeWrittenKeepsThePaidReply(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "trace")
	model := dolgotest.NewModel(func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
		return dolgotest.Say("Paid for.")(ctx, req)
	})
	trace, err := report.Trace(dir, model)
	if err != nil {
		t.Fatal(err)
	}
	agent := dolgo.Agent{Model: model, AroundModel: []func(dolgo.ModelFunc) dolgo.ModelFunc{trace}}
	if result, err := agent.Run(t.Context(), nil, "one"); err != nil || result.Text != "Paid for." {
		t.Errorf("%+v, %v", result, err)
	}
	if _, err := agent.Run(t.Context(), nil, "two"); err == nil || !strings.Contains(err.Error(), "trace") || len(model.Requests()) != 1 {
		t.Errorf("%v after %d requests", err, len(model.Requests()))
	}
}

func TestTraceShowsArgumentsThatAreNotJSON(t *testing.T) {
	dir := t.TempDir()
	model := dolgotest.NewModel(dolgotest.Blocks(dolgotest.Call("echo", `{"path":"de`), dolgotest.Call("echo", ""), dolgotest.Call("echo", `{"n":1}`)), dolgotest.Say("Done."))
	trace, err := report.Trace(dir, model)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = dolgo.Agent{Model: model, AroundModel: []func(dolgo.ModelFunc) dolgo.ModelFunc{trace}}.Run(t.Context(), nil, "go")
	data, err := os.ReadFile(filepath.Join(dir, "01_response.json"))
	if err != nil || !bytes.Contains(data, []byte(`"args": "{\"path\":\"de"`)) || !bytes.Contains(data, []byte(`"n": 1`)) {
		t.Errorf("%v\n%s", err, data)
	}
}
