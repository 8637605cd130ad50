package dolgotest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/provider"
	"github.com/google/go-cmp/cmp"
)

var wires = map[string]string{"anthropic/claude-opus-5-5": "", "openai/gpt-5.5": "/v1", "compat/local": "/v1"}

// serve returns a real provider that talks to a fake API for the model.
func serve(t *testing.T, name string, model dolgo.Model) (dolgo.Model, *dolgotest.Server) {
	server := dolgotest.NewServer(t, model)
	client, err := provider.Open(name, provider.Options{BaseURL: server.URL + wires[name], APIKey: "fake", Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	return client, server
}

func onEachWire(t *testing.T, test func(t *testing.T, name string)) {
	for name := range wires {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func ask(text string) *dolgo.Request {
	return &dolgo.Request{Turn: 1, Messages: []*dolgo.Message{{Role: dolgo.RoleUser, Blocks: []dolgo.Block{dolgo.TextBlock(text)}}}}
}

func look(t *testing.T) dolgo.Tool {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 1, 1))); err != nil {
		t.Fatal(err)
	}
	return dolgo.NewTool("look", "Look.", func(_ context.Context, in struct {
		At string `json:"at"`
	}) (dolgo.Output, error) {
		return dolgo.Output{Text: in.At + strings.Repeat(".", 5000), Images: []dolgo.Image{{Data: data.Bytes()}}}, nil
	})
}

func TestAgentOverEachWire(t *testing.T) {
	const long = "한글과 😀 <tags> 100% survive the cuts between events"
	onEachWire(t, func(t *testing.T, name string) {
		script := dolgotest.NewModel(
			dolgotest.Blocks(dolgotest.Think(long), dolgo.TextBlock("Looking."), dolgotest.Call("look", `{"at":"`+long+`"}`),
				dolgotest.Think(""), dolgotest.Redacted(), dolgotest.Call("look", `{`)),
			dolgotest.Blocks(dolgotest.Think("again"), dolgotest.Call("look", "")),
			dolgotest.Say(long), dolgotest.Say("Bye."))
		model, server := serve(t, name, script)
		agent, session := dolgo.Agent{Model: model, System: "Be brief.", Tools: []dolgo.Tool{look(t)}}, dolgo.NewSession()
		result, err := agent.Run(t.Context(), session, "go")
		if err != nil || result.Text != long || result.Usage.CacheRead == 0 {
			t.Fatalf("%+v, %v", result, err)
		}
		second := script.Requests()[1]
		same(t, []string{second.System, second.Tools[0].Name, second.Messages[2].Blocks[0].Result.Text[:len(long)]}, []string{"Be brief.", "look", long})

		agent.System = "Be long." // the loop has to drop the thinking, or its signatures are refused
		if _, err := agent.Run(t.Context(), session, "more"); err != nil {
			t.Fatal(err)
		}
		same(t, []int{len(server.Bodies()), len(server.Refusals())}, []int{4, 0})
	})
}

func TestSessionMovesBetweenWires(t *testing.T) {
	session := dolgo.NewSession()
	for range 2 {
		onEachWire(t, func(t *testing.T, name string) {
			call := dolgotest.Call("look", `{"at":"x"}`)
			if name == "compat/local" {
				call.Call.ID = "functions.look:0"
			}
			model, server := serve(t, name, dolgotest.NewModel(dolgotest.Blocks(dolgotest.Think("hm"), call), dolgotest.Blocks(dolgotest.Think("so"), dolgo.TextBlock("Done."))))
			_, err := dolgo.Agent{Model: model, Tools: []dolgo.Tool{look(t)}}.Run(t.Context(), session, "go")
			if err != nil || len(server.Refusals()) > 0 {
				t.Fatal(err)
			}
		})
	}
}

func TestStopsAndUsage(t *testing.T) {
	usage := dolgo.Usage{Input: 1, CacheRead: 20, CacheWrite: 300, Output: 4000}
	onEachWire(t, func(t *testing.T, name string) {
		stops := []dolgo.StopReason{dolgo.StopEnd, dolgo.StopLength, dolgo.StopRefusal}
		if wires[name] == "" {
			stops = append(stops, dolgo.StopWindow, dolgo.StopPause, dolgo.StopInvalid, dolgo.StopUnknown)
		}
		for _, stop := range stops {
			said := dolgo.Message{Blocks: []dolgo.Block{dolgo.TextBlock("so")}}
			model, _ := serve(t, name, dolgotest.NewModel(dolgotest.Reply(dolgo.Reply{Message: said, Stop: stop, Detail: "no", Usage: usage})))
			reply, err := model.Generate(t.Context(), ask("go"))
			if err != nil || reply.Stop != stop || reply.Usage != usage {
				t.Errorf("%s: %+v, %v", stop, reply, err)
			}
		}
	})
}

func TestErrorsKeepTheirKind(t *testing.T) {
	onEachWire(t, func(t *testing.T, name string) {
		for _, want := range []dolgo.ModelError{
			{Kind: dolgo.ErrorTransient}, {Kind: dolgo.ErrorTransient, Status: 529}, {Kind: dolgo.ErrorTransient, RetryAfter: 7 * time.Second},
			{Kind: dolgo.ErrorAuth}, {Kind: dolgo.ErrorQuota}, {Kind: dolgo.ErrorInvalid}, {Kind: dolgo.ErrorThinking}, {Kind: dolgo.ErrorImage},
			{Kind: dolgo.ErrorOverflow, Window: 100, Tokens: 200},
		} {
			model, _ := serve(t, name, dolgotest.NewModel(dolgotest.Fail(&want)))
			_, err := model.Generate(t.Context(), ask("go"))
			if got, _ := errors.AsType[*dolgo.ModelError](err); got == nil || got.Kind != want.Kind || got.RetryAfter != want.RetryAfter || got.Window != want.Window {
				t.Errorf("got %#v, want %#v", err, want)
			}
		}
	})
}

func TestStreamsThatBreakOff(t *testing.T) {
	overloaded := func(_ context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		req.OnDelta(dolgo.Delta{Text: "Half"})
		return nil, &dolgo.ModelError{Kind: dolgo.ErrorTransient, Status: 529}
	}
	onEachWire(t, func(t *testing.T, name string) {
		model, _ := serve(t, name, dolgotest.NewModel(dolgotest.Cut("Half"), overloaded, dolgotest.Hang("Half")))
		for range 2 {
			partial, err := model.Generate(t.Context(), ask("go"))
			if e, _ := errors.AsType[*dolgo.ModelError](err); e == nil || e.Kind != dolgo.ErrorTransient || partial.Message.Text() != "Half" {
				t.Fatalf("%+v, %v", partial, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		req := ask("go")
		req.OnDelta = func(dolgo.Delta) { cancel() }
		if _, err := model.Generate(ctx, req); err == nil || ctx.Err() == nil {
			t.Fatal(err)
		}
	})
}

func TestLiveTextIsNotSentTwice(t *testing.T) {
	onEachWire(t, func(t *testing.T, name string) {
		model, _ := serve(t, name, dolgotest.NewModel(func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
			req.OnDelta(dolgo.Delta{Text: "hm", Thinking: true})
			req.OnDelta(dolgo.Delta{Text: "Hel"})
			return dolgotest.Blocks(dolgotest.Think("hm"), dolgo.TextBlock("Hello"), dolgotest.Call("a", "{}"))(ctx, req)
		}))
		reply, err := model.Generate(t.Context(), ask("go"))
		if err != nil || len(reply.Message.Blocks) != 3 || reply.Message.Text() != "Hello" {
			t.Fatalf("%+v, %v", reply, err)
		}
	})
}

func TestWindowRefusesLongPrompts(t *testing.T) {
	onEachWire(t, func(t *testing.T, name string) {
		script := dolgotest.NewModel()
		script.About.Window = 100
		model, _ := serve(t, name, script)
		_, err := model.Generate(t.Context(), ask(strings.Repeat("word", 200)))
		if e, _ := errors.AsType[*dolgo.ModelError](err); e == nil || e.Kind != dolgo.ErrorOverflow || e.Window != 100 || e.Tokens != 203 {
			t.Fatalf("%#v", err)
		}
	})
}

func TestSignaturesCoverTheTextAndThePrefix(t *testing.T) {
	script := dolgotest.NewModel()
	script.Then = dolgotest.Blocks(dolgotest.Think("hm"), dolgo.TextBlock("ok"))
	model, _ := serve(t, "anthropic/claude-opus-5-5", script)
	session := dolgo.NewSession()
	for range 3 {
		if _, err := (dolgo.Agent{Model: model}).Run(t.Context(), session, "go"); err != nil {
			t.Fatal(err)
		}
	}
	without := func(i int) func(*dolgo.Request) {
		return func(req *dolgo.Request) { req.Messages[i].Blocks = req.Messages[i].Blocks[1:] }
	}
	for i, c := range []struct {
		change func(*dolgo.Request)
		want   string
	}{
		{without(1), "<nil>"},
		{without(5), "<nil>"},
		{without(3), "different conversation"},
		{func(req *dolgo.Request) { req.System = "new" }, "different conversation"},
		{func(req *dolgo.Request) { req.Tools = []dolgo.ToolSpec{look(t).ToolSpec} }, "different conversation"},
		{func(req *dolgo.Request) { req.Messages[2].Blocks[0].Text = "no" }, "messages.3.content.0"},
		{func(req *dolgo.Request) {
			b := &req.Messages[1].Blocks[0]
			b.Text, b.Raw = "mh", bytes.Replace(b.Raw, []byte(`"hm"`), []byte(`"mh"`), 1)
		}, "cannot be modified"},
	} {
		req := session.Request()
		req.Messages = append(slices.Clone(req.Messages), ask("more").Messages...)
		for j, m := range req.Messages {
			req.Messages[j] = &dolgo.Message{Role: m.Role, Origin: m.Origin, Blocks: slices.Clone(m.Blocks)}
		}
		c.change(req)
		if _, err := model.Generate(t.Context(), req); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("change %d: got %v, want %s", i, err, c.want)
		}
	}
}
