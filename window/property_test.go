package window_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/window"
)

func TestMain(m *testing.M) {
	// Flags on the command line are parsed later, and so outrank these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// Each round has thinking and two calls, so a careless cut or a stale signature is refused.
func TestCompactionAtEveryBudgetGivesValidRequests(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			r := &reader{beside: append([]dolgo.Block{dolgotest.Think("hm")}, append(talk(100), readCall(0))...)}
			server := dolgotest.NewServer(t, r.model(0))
			model, kinds := connect(t, api, server), map[string]bool{}
			for budget := 200; budget < 4000; budget += 61 {
				r.read, r.reads, r.summary = 0, 5, nil
				if budget%2 == 0 {
					r.summary = dolgotest.Fail(errors.New("no summary today"))
				}
				s := dolgo.NewSession()
				run(t, agentOf(model, window.Policy{Tokens: budget}, filesOf(1200)), s, "go")
				for _, edit := range editsOf(s) {
					kinds[strings.Fields(edit.Reason)[0]] = true
				}
				if refusals := server.Refusals(); len(refusals) > 0 {
					t.Fatalf("budget %d: %q", budget, refusals)
				}
			}
			if !kinds["masked"] || !kinds["summarised"] || !kinds["dropped"] {
				t.Errorf("only these edits came up: %v", kinds)
			}
		})
	}
}

// A chatter is a model whose replies follow from a list of numbers.
func chatter(choices []int) dolgotest.Turn {
	n := 0
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		if asksForSummary(req) {
			return dolgotest.Say("요약: "+source(0, 300))(ctx, req)
		}
		if n++; n > len(choices) || choices[n-1]%5 == 0 {
			return dolgotest.Blocks(dolgotest.Think(""), dolgo.TextBlock("끝 <&> \u2028"))(ctx, req)
		}
		choice := choices[n-1]
		blocks := [][]dolgo.Block{nil, {dolgotest.Think("hm")}, {dolgotest.Think("hm"), dolgo.TextBlock(source(0, choice+1))}}[choice%3]
		for i := range 1 + choice%4 {
			blocks = append(blocks, readCall(10*n+i))
		}
		return dolgotest.Blocks(blocks...)(ctx, req)
	}
}

func TestEveryRequestFitsAKnownWindow(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		tokens := rapid.IntRange(1000, 20_000).Draw(rt, "window")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 40_000), 1, 8).Draw(rt, "sizes")
		model := dolgotest.NewModel()
		model.Then = limited(chatter(rapid.SliceOfN(rapid.IntRange(0, 3000), 10, 40).Draw(rt, "replies")), &tokens, true, false)
		policy := window.Policy{Tokens: tokens, MaxHistory: rapid.SampledFrom([]int{0, 0, 12}).Draw(rt, "history")}
		agent := agentOf(model, policy, []dolgo.Tool{readTool(func(file int) string { return source(file, sizes[file%len(sizes)]) })})
		s := dolgo.NewSession()
		for i := range 5 {
			prompt, from := fmt.Sprint("prompt ", i), len(model.Requests())
			if _, err := agent.Run(t.Context(), s, prompt); err != nil {
				rt.Fatal(err)
			}
			for _, req := range model.Requests()[from:] {
				if err, size := dolgotest.CheckRequest(req), window.RequestTokens(req); err != nil || size > tokens {
					rt.Fatalf("turn %d: %d tokens, %v", req.Turn, size, err)
				}
				if req.Turn > 0 && !strings.Contains(wordsOf(req), prompt) {
					rt.Fatalf("%q is gone", prompt)
				}
			}
		}
	})
}

// restart gives the session as a new process would have it: read back from its stored form.
func restart(t *rapid.T, s *dolgo.Session) *dolgo.Session {
	log := logOf(s)
	for i := range log {
		stored, err := log[i].MarshalJSON()
		if err = errors.Join(err, log[i].UnmarshalJSON(stored)); err != nil {
			t.Fatal(err)
		}
	}
	s, err := dolgo.CreateSession(context.Background(), dolgo.NewMemoryStore(), s.Info(), log...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestBodiesExtendByteForByteBetweenEditsAndAcrossRestarts(t *testing.T) {
	for _, api := range apis[:3] {
		t.Run(api, func(t *testing.T) {
			script := dolgotest.NewModel()
			server := dolgotest.NewServer(t, script)
			rapid.Check(t, func(rt *rapid.T) { checkPrefixes(rt, api, script, server) })
		})
	}
}

func checkPrefixes(t *rapid.T, api string, script *dolgotest.Model, server *dolgotest.Server) {
	ctx := context.Background()
	script.Then = chatter(rapid.SliceOfN(rapid.IntRange(0, 900), 5, 20).Draw(t, "replies"))
	policy := window.Policy{Tokens: rapid.SampledFrom([]int{0, 2500, 6000}).Draw(t, "window")}
	tools := []dolgo.Tool{
		readTool(func(file int) string { return source(file, 700) + "\"한글\"\x1b\xff 🙂" }),
		dolgo.RawTool("other", "Another.", []byte(`{ "type": "object", "properties": {"b": {"type": "string"}, "a": {"type": "string"}} }`), filesOf(1)[0].Run),
	}
	var last []byte
	start := func() dolgo.Agent {
		slices.Reverse(tools) // as an MCP server may list them
		agent := agentOf(connect(t, api, server), policy, tools)
		agent.OnEvent = func(e dolgo.Event) {
			if e.Edit != nil {
				last = nil
			} else if bodies := server.Bodies(); e.Reply != nil {
				extends(t, last, bodies[len(bodies)-1])
				last = bodies[len(bodies)-1]
			}
		}
		return agent
	}

	s, agent := dolgo.NewSession(), start()
	for i := range 40 {
		var err error
		switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
		case action < 3:
			s, agent = restart(t, s), start()
		case action == 3:
			err = s.SetMeta(ctx, map[string]string{"b": fmt.Sprint(i), "a": "서울", "c": "x"})
		}
		if s.Info().Status == dolgo.StatusIdle || i%11 == 10 {
			err = errors.Join(err, s.Send(ctx, fmt.Sprint("말 ", i)))
		}
		if _, stepErr := agent.Step(ctx, s); errors.Join(err, stepErr) != nil || failuresOf(s) > 0 {
			t.Fatalf("%v, %v; refusals: %q", err, stepErr, server.Refusals())
		}
	}
}

func extends(t *rapid.T, before, after []byte) {
	if before == nil {
		return
	}
	history := gjson.GetBytes(before, "messages")
	if !history.Exists() {
		history = gjson.GetBytes(before, "input")
	}
	end := history.Index + len(history.Raw) - 1
	if history.Index == 0 || !bytes.HasPrefix(after, before[:end]) || !bytes.HasSuffix(after, before[end:]) {
		t.Fatalf("the body does not extend the one before:\n%s\n%s", before, after)
	}
}
