package window_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/provider"
	"github.com/dolgo-agent/dolgo/window"
)

var apis = []string{"anthropic/claude-opus-5-5", "openai/gpt-6-sol", "compat/local", "deepseek/deepseek-v4-pro", "mistral/mistral-large"}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func connect(t failer, name string, server *dolgotest.Server) dolgo.Model {
	t.Helper()
	url := server.URL
	if !strings.HasPrefix(name, "anthropic/") {
		url += "/v1"
	}
	model, err := provider.Open(name, provider.Options{BaseURL: url, APIKey: "fake-key", Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return model
}

// source is n bytes that read like code, and name the file they come from.
func source(file, n int) string {
	line := fmt.Sprintf("\tif err := file%d.check(ctx, request); err != nil { // before the request goes out\n", file)
	return strings.Repeat(line, n/len(line)+1)[:n]
}

func readTool(content func(file int) string) dolgo.Tool {
	tool := dolgo.NewTool("read", "Read a file.", func(_ context.Context, in struct {
		File int `json:"file"`
	}) (string, error) {
		return content(in.File), nil
	})
	tool.ReadOnly = true
	return tool
}

func filesOf(size int) []dolgo.Tool {
	return []dolgo.Tool{readTool(func(file int) string { return source(file, size) })}
}

func readCall(file int) dolgo.Block { return dolgotest.Call("read", fmt.Sprintf(`{"file":%d}`, file)) }

func asksForSummary(req *dolgo.Request) bool {
	return strings.Contains(req.Messages[len(req.Messages)-1].Text(), "Write a summary")
}

// A reader is a model that reads so many files and then answers.
type reader struct {
	reads   int
	beside  []dolgo.Block  // said with each call
	summary dolgotest.Turn // nil gives a short one
	read    int
	asked   int // for a summary
}

func (r *reader) model(windowTokens int) *dolgotest.Model {
	model := dolgotest.NewModel()
	model.About.Window, model.Then = windowTokens, r.turn
	return model
}

func (r *reader) turn(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
	switch {
	case asksForSummary(req):
		if r.asked++; r.summary != nil {
			return r.summary(ctx, req)
		}
		return dolgotest.Say("SUMMARY: files were read.")(ctx, req)
	case r.read >= r.reads:
		return dolgotest.Say("done")(ctx, req)
	}
	r.read++
	return dolgotest.Blocks(append(r.beside[:len(r.beside):len(r.beside)], readCall(r.read))...)(ctx, req)
}

func talk(n int) []dolgo.Block { return []dolgo.Block{dolgo.TextBlock(source(0, n))} }

func agentOf(model dolgo.Model, policy window.Policy, tools []dolgo.Tool) dolgo.Agent {
	return dolgo.Agent{Model: model, System: "Project rule: use tabs.", Tools: tools, Window: policy, Limits: dolgo.Limits{Turns: -1}}
}

func run(t testing.TB, agent dolgo.Agent, s *dolgo.Session, prompt string) {
	t.Helper()
	if _, err := agent.Run(t.Context(), s, prompt); err != nil {
		t.Fatal(err)
	}
}

func logOf(s *dolgo.Session) []dolgo.Event {
	log, _ := s.Events(context.Background())
	return log
}

func editsOf(s *dolgo.Session) (edits []*dolgo.Edit) {
	for _, e := range logOf(s) {
		if e.Edit != nil {
			edits = append(edits, e.Edit)
		}
	}
	return edits
}

func failuresOf(s *dolgo.Session) (n int) {
	for _, e := range logOf(s) {
		if e.Failure != nil {
			n++
		}
	}
	return n
}

func wordsOf(req *dolgo.Request) string {
	var all strings.Builder
	for _, m := range req.Messages {
		all.WriteString(m.Text() + "\n")
	}
	return all.String()
}

func resultsOf(req *dolgo.Request) (results []string) {
	for _, m := range req.Messages {
		for _, b := range m.Blocks {
			if b.Result != nil {
				results = append(results, b.Result.Text)
			}
		}
	}
	return results
}

// counting gives a turn's replies the usage that count makes of the request.
func counting(turn dolgotest.Turn, count func(*dolgo.Request) dolgo.Usage) dolgotest.Turn {
	return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		reply, err := turn(ctx, req)
		if reply != nil {
			reply.Usage = count(req)
			reply.Usage.Output = cmp.Or(reply.Usage.Output, window.MessageTokens(&reply.Message))
		}
		return reply, err
	}
}
