package replay_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/provider"
	"github.com/dolgo-agent/dolgo/replay"
	"github.com/dolgo-agent/dolgo/transcript"
	"github.com/dolgo-agent/dolgo/window"
)

type city struct {
	City string `json:"city"`
}

func weatherAgent(model dolgo.Model) dolgo.Agent {
	weather := dolgo.NewTool("weather", "Current weather.", func(_ context.Context, in city) (string, error) {
		return strings.Repeat("Rain in "+in.City+".\n", 100), nil
	})
	return dolgo.Agent{Model: model, System: "Be brief.\nUse Celsius.", Tools: []dolgo.Tool{weather}, Window: window.Policy{}}
}

func script() *dolgotest.Model {
	return dolgotest.NewModel(dolgotest.Use("weather", `{"city":"서울"}`), dolgotest.Use("weather", `{"city":"Busan"}`), dolgotest.Say("Take an umbrella."))
}

func recordingOf(s *dolgo.Session) replay.Recording {
	log, _ := s.Events(context.Background())
	return replay.Recording{Session: s.ID(), Events: log}
}

func record(t testing.TB, agent dolgo.Agent) *dolgo.Session {
	s := dolgo.NewSession()
	if _, err := agent.Run(t.Context(), s, "Do I need an umbrella?"); err != nil {
		t.Fatal(err)
	}
	return s
}

func play(t testing.TB, agent dolgo.Agent, recording replay.Recording) replay.Result {
	t.Helper()
	result, err := replay.Run(t.Context(), agent, recording)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestEachKindOfChangeIsFoundAndShown(t *testing.T) {
	recording := recordingOf(record(t, weatherAgent(script())))
	for _, c := range []struct {
		name    string
		change  func(*dolgo.Agent)
		request int
		part    replay.Part
		shows   string
	}{
		{"system", func(a *dolgo.Agent) { a.System = "Be brief.\nUse Kelvin." }, 1, replay.PartSystem, " Be brief.\n-Use Celsius.\n+Use Kelvin."},
		{"line ends", func(a *dolgo.Agent) { a.System = "Be brief.\r\nUse Celsius." }, 1, replay.PartSystem, "+Be brief.␍"},
		{"escapes", func(a *dolgo.Agent) { a.System = "\x1b[2J" }, 1, replay.PartSystem, "+␛[2J"},
		{"description", func(a *dolgo.Agent) { a.Tools[0].Description = "Rain?" }, 1, replay.PartTools, "+tool weather: Rain?"},
		{"no tools", func(a *dolgo.Agent) { a.Tools = nil }, 1, replay.PartTools, "-tool weather"},
		{"effort", func(a *dolgo.Agent) { a.Sampling.Effort = "low" }, 1, replay.PartSampling, `+  "effort": "low"`},
		{"schema", func(a *dolgo.Agent) { a.Schema = []byte(`{"type":"array"}`) }, 1, replay.PartSchema, `"array"`},
		{"model", func(a *dolgo.Agent) { a.Model = &dolgotest.Model{About: dolgo.ModelInfo{Name: "other"}} }, 1, replay.PartModel, "-scripted\n+other"},
		{"preface", func(a *dolgo.Agent) {
			a.Preface = func(*dolgo.Session, time.Time) string { return "It is winter." }
		}, 1, replay.PartMessages, "+<note>It is winter.</note>"},
		{"denial", func(a *dolgo.Agent) {
			a.Permit = func(_ context.Context, _ dolgo.Tool, call dolgo.Call) dolgo.Decision {
				if bytes.Contains(call.Args, []byte("Busan")) {
					return dolgo.Decision{Verdict: dolgo.Deny, Reason: "Too far."}
				}
				return dolgo.Decision{Verdict: dolgo.Ask}
			}
		}, 3, replay.PartMessages, "+Denied. Too far."},
		{"window", func(a *dolgo.Agent) { a.Window = window.Policy{MaxHistory: 4} }, 3, replay.PartMessages, "has 5 messages, and today's has 4"},
		{"limit", func(a *dolgo.Agent) { a.Limits.Turns = 1 }, 2, replay.PartCourse, "ends (max_turns"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := weatherAgent(script())
			c.change(&agent)
			result := play(t, agent, recording)
			d := result.Difference
			if d == nil || d.Request != c.request || result.Requests != c.request-1 || !slices.Equal(d.Parts, []replay.Part{c.part}) || !strings.Contains(d.String(), c.shows) {
				t.Errorf("after %d requests: %v", result.Requests, d)
			}
		})
	}
}

func TestARunThatWouldGoOnDiffers(t *testing.T) {
	agent, s := weatherAgent(script()), dolgo.NewSession()
	agent.Limits.Turns = 1
	_, _ = agent.Run(t.Context(), s, "hi")
	agent.Limits.Turns = 0
	if d := play(t, agent, recordingOf(s)).Difference; d == nil || !strings.Contains(d.Diff, "another request") {
		t.Error(d)
	}
}

func TestNothingRunsAndNothingSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		overloaded := dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorTransient, Message: "busy", RetryAfter: time.Minute})
		recording := recordingOf(record(t, weatherAgent(dolgotest.NewModel(overloaded, dolgotest.Use("weather", `{"city":"서울"}`), dolgotest.Say("Yes.")))))

		model := dolgotest.NewModel()
		agent, began := weatherAgent(model), time.Now()
		agent.Tools[0] = dolgo.NewTool("weather", "Current weather.", func(context.Context, city) (string, error) {
			t.Error("a tool ran")
			return "", nil
		})
		agent.OnEvent = func(dolgo.Event) { t.Error("OnEvent was called") }
		agent.AroundTool = append(agent.AroundTool, func(next dolgo.ToolFunc) dolgo.ToolFunc { t.Error("tool middleware ran"); return next })
		agent.AroundModel = append(agent.AroundModel, func(next dolgo.ModelFunc) dolgo.ModelFunc { t.Error("model middleware ran"); return next })
		result := play(t, agent, recording)
		if result.Difference != nil || result.Requests != 3 || len(model.Requests()) > 0 || !time.Now().Equal(began) {
			t.Errorf("%+v; %d requests to the model; slept %v", result, len(model.Requests()), time.Since(began))
		}
	})
}

func TestAPrefaceMayTellAnotherTimeAndZone(t *testing.T) {
	in := func(zone *time.Location, words string) dolgo.Agent {
		agent := weatherAgent(script())
		agent.Preface = func(_ *dolgo.Session, now time.Time) string {
			return fmt.Sprintf("%s: %s (%s).", words, now.In(zone).Format("Monday "+time.RFC3339Nano), zone)
		}
		return agent
	}
	recording := recordingOf(record(t, in(time.FixedZone("Pacific/Kiritimati", 14*3600), "The time")))
	if d := play(t, in(time.FixedZone("HST", -10*3600), "The time"), recording).Difference; d != nil {
		t.Error(d)
	}
	if d := play(t, in(time.UTC, "Now"), recording).Difference; d == nil {
		t.Error("new wording went unnoticed")
	}
}

func TestTheDigestShowsAChangedEncoding(t *testing.T) {
	open := func(options provider.Options) dolgo.Agent {
		options.APIKey, options.Getenv = "fake-key", func(string) string { return "" }
		model, err := provider.Open("anthropic/claude-opus-5-5", options)
		if err != nil {
			t.Fatal(err)
		}
		return weatherAgent(model)
	}
	recording := recordingOf(record(t, open(provider.Options{BaseURL: dolgotest.NewServer(t, script()).URL})))
	if result := play(t, open(provider.Options{Offline: true}), recording); result.Difference != nil || result.Requests != 3 {
		t.Errorf("%+v", result)
	}
	if d := play(t, open(provider.Options{Offline: true, MaxOutput: 99}), recording).Difference; d == nil || d.Parts[0] != replay.PartEncoding {
		t.Error(d)
	}
}

type failures struct {
	*testing.T
	said string
}

func (f *failures) Fatalf(format string, args ...any) { f.said = fmt.Sprintf(format, args...) }

func TestTestReadsAnExport(t *testing.T) {
	export := func(s *dolgo.Session, cut int) string {
		var file bytes.Buffer
		path := filepath.Join(t.TempDir(), "session.jsonl")
		if err := transcript.Export(t.Context(), &file, s.Store(), s.ID()); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, file.Bytes()[:file.Len()-cut], 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	s := record(t, weatherAgent(script()))
	replay.Test(t, weatherAgent(nil), export(s, 0))

	for path, want := range map[string]string{
		export(s, 0):                  "differs in: system",
		export(s, 30):                 "session.jsonl: ",
		export(dolgo.NewSession(), 0): "no request",
		"absent.jsonl":                "absent.jsonl",
	} {
		f, agent := &failures{T: t}, weatherAgent(nil)
		agent.System = "Ramble."
		if replay.Test(f, agent, path); !strings.Contains(f.said, want) {
			t.Errorf("%q lacks %q", f.said, want)
		}
	}
}

func TestAnInvalidLogIsAnError(t *testing.T) {
	recording := recordingOf(record(t, weatherAgent(script())))
	recording.Events = slices.Delete(recording.Events, 2, 3)
	if _, err := replay.Run(t.Context(), weatherAgent(nil), recording); err == nil {
		t.Error("no error")
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, turns := range []int{500, 5000} {
		b.Run(fmt.Sprint(turns, "turns"), func(b *testing.B) {
			var replies []dolgotest.Turn
			for i := range turns {
				replies = append(replies, dolgotest.Use("weather", fmt.Sprintf(`{"city":"%d"}`, i)))
			}
			agent := weatherAgent(dolgotest.NewModel(append(replies, dolgotest.Say("done"))...))
			agent.Limits.Turns = -1
			recording := recordingOf(record(b, agent))
			for b.Loop() {
				if d := play(b, agent, recording).Difference; d != nil {
					b.Fatal(d)
				}
			}
		})
	}
}
