package provider_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/provider"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func counting(runs *atomic.Int32) []dolgo.Tool {
	return []dolgo.Tool{dolgo.NewTool("f", "Counts.", func(context.Context, struct {
		N int `json:"n,omitempty"`
	}) (string, error) {
		return strings.Repeat("돌고 <\"", int(runs.Add(1))), nil
	})}
}

func thinkingRound() dolgotest.Turn {
	return dolgotest.Blocks(dolgotest.Think(" first\n"), dolgotest.Call("f", `{"n": 1}`), dolgotest.Think(""), dolgotest.Redacted(), dolgotest.Call("f", `{}`))
}

func run(t *testing.T, agent dolgo.Agent, session *dolgo.Session) {
	t.Helper()
	if result, err := agent.Run(t.Context(), session, "고"); err != nil || result.Text != "Done." {
		t.Fatalf("%v: %+v", err, result)
	}
}

func reopened(t *testing.T, session *dolgo.Session) *dolgo.Session {
	events, err := session.Events(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i := range events {
		stored, _ := events[i].MarshalJSON()
		events[i] = dolgo.Event{}
		if err := events[i].UnmarshalJSON(stored); err != nil {
			t.Fatal(err)
		}
	}
	if session, err = dolgo.CreateSession(t.Context(), dolgo.NewMemoryStore(), dolgo.SessionInfo{}, events...); err != nil {
		t.Fatal(err)
	}
	return session
}

func TestEachRequestExtendsTheLastAcrossRestarts(t *testing.T) {
	for _, name := range append(wires, "deepseek/deepseek-v4-pro") {
		t.Run(name, func(t *testing.T) {
			server := dolgotest.NewServer(t, dolgotest.NewModel(thinkingRound(), dolgotest.Say("Done."), thinkingRound(), dolgotest.Say("Done.")))
			session := dolgo.NewSession()
			for range 2 {
				run(t, dolgo.Agent{Model: at(t, name, server.URL), System: "Be brief.", Tools: counting(new(atomic.Int32))}, session)
				session = reopened(t, session)
			}
			bodies := server.Bodies()
			if len(server.Refusals()) > 0 || len(bodies) != 4 {
				t.Fatalf("%d requests, refused: %q", len(bodies), server.Refusals())
			}
			for i, body := range bodies[:3] {
				history := gjson.GetBytes(body, "messages")
				if name == gpt {
					history = gjson.GetBytes(body, "input")
				}
				if prefix := body[:history.Index+len(history.Raw)-1]; !strings.HasPrefix(string(bodies[i+1]), string(prefix)+",") {
					t.Errorf("%s\ndoes not extend\n%s", bodies[i+1], prefix)
				}
			}
			if name == claude {
				has(t, gjson.ParseBytes(bodies[3]), "messages.1.content.#.type", `["thinking","tool_use","thinking","redacted_thinking","tool_use"]`,
					"messages.1.content.#.thinking", `[" first\n",""]`)
			}

			events, _ := session.Events(t.Context())
			var digests []string
			for req, event := range dolgo.Requests(session.ID(), events) {
				body, digest, err := open(t, name, provider.Options{Offline: true}).(dolgo.Encoder).Encode(req)
				if err != nil || string(body) != string(bodies[len(digests)]) || digest != event.Reply.Digest || slices.Contains(digests, digest) {
					t.Errorf("%v: encoded %s with digest %s, not what was sent", err, body, digest)
				}
				digests = append(digests, digest)
			}
			if len(digests) != 4 {
				t.Errorf("%d requests were rebuilt", len(digests))
			}
		})
	}
}

func TestSessionsMoveBetweenProvidersAndSetups(t *testing.T) {
	names := append(wires, "anthropic/claude-haiku-4-5", "deepseek/deepseek-v4-pro", "mistral/mistral-small", "kimi/kimi-k3", "compat/gpt-6-sol")
	var calls atomic.Int32
	model := dolgotest.NewModel()
	model.Then = func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		if calls.Add(1)%2 == 1 {
			return thinkingRound()(ctx, req)
		}
		return dolgotest.Blocks(dolgotest.Think("last"), dolgo.TextBlock("Done."))(ctx, req)
	}
	server := dolgotest.NewServer(t, model)
	rapid.Check(t, func(rt *rapid.T) {
		session := dolgo.NewSession()
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 2, 3).Draw(rt, "models") {
			system := rapid.SampledFrom([]string{"", "Be brief."}).Draw(rt, "system")
			agent := dolgo.Agent{Model: at(t, name, server.URL), System: system, Tools: counting(new(atomic.Int32))}
			run(t, agent, session)
		}
		if refusals := server.Refusals(); len(refusals) > 0 {
			t.Fatal(refusals)
		}
	})
}

func TestRefusedSignatureIsMendedOnce(t *testing.T) {
	for _, name := range []string{claude, gpt} {
		refusal := dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorThinking})
		server := dolgotest.NewServer(t, dolgotest.NewModel(thinkingRound(), refusal, dolgotest.Say("Done.")))
		run(t, dolgo.Agent{Model: at(t, name, server.URL), Tools: counting(new(atomic.Int32))}, dolgo.NewSession())
		if last := string(server.Bodies()[2]); strings.Contains(last, "first") || len(server.Refusals()) > 0 {
			t.Errorf("%q: %s", server.Refusals(), last)
		}
	}
}

func TestBrokenArgumentsNeverRunAndDoNotSpoilTheSession(t *testing.T) {
	for _, name := range wires {
		normal := whole(name, nil, []string{`{"n":1`})
		cut := strings.NewReplacer(`"end_turn"`, `"max_tokens"`, `"stop"`, `"length"`,
			`completed","response":{`, `incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"},`)
		for _, stream := range []string{normal, cut.Replace(normal), cut.Replace(whole(name, nil, []string{""}))} {
			var runs atomic.Int32
			strict := dolgotest.NewServer(t, dolgotest.NewModel(dolgotest.Say("Done.")))
			first := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stream) })
			session := dolgo.NewSession()
			agent := dolgo.Agent{Model: at(t, name, first), Tools: counting(&runs), Limits: dolgo.Limits{Turns: 2}}
			_, _ = agent.Run(t.Context(), session, "go")
			agent.Model = at(t, name, strict.URL)
			run(t, agent, session)
			if runs.Load() > 0 {
				t.Errorf("a call ran from\n%s", stream)
			}
		}
	}
}
