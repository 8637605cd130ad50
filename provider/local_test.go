package provider_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
)

// Run with: scripts/local-model --test go test ./provider -run LocalModel
func TestLocalModel(t *testing.T) {
	url, model := os.Getenv("DOLGO_LOCAL_URL"), os.Getenv("DOLGO_LOCAL_MODEL")
	if url == "" {
		t.Skip("no local model server")
	}
	sampling := dolgo.Sampling{Temperature: new(0.0), MaxOutputTokens: 64}
	for _, prefix := range []string{"llamacpp", "anthropic", "openai"} {
		t.Run(prefix, func(t *testing.T) {
			m := at(t, prefix+"/"+model, url)
			req := &dolgo.Request{Turn: 1, Messages: []*dolgo.Message{user("fix the typos in demo/README.md")}}
			req.Sampling, req.Tools = sampling, []dolgo.ToolSpec{{
				Name: "read_file", Description: "Read a file.",
				Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`),
			}, {
				Name: "edit_file", Description: "Replace text in a file that you have read.",
				Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}},"required":["path","old","new"]}`),
			}}
			reply, err := m.Generate(t.Context(), req)
			if err != nil || reply.Stop != dolgo.StopCalls || !strings.HasPrefix(callList(reply), "read_file{") {
				t.Fatalf("%v: %+v", err, reply)
			}
			req.Messages = append(req.Messages, after(reply).Messages[1:]...)
			next, err := m.Generate(t.Context(), req)
			if err != nil || next.Usage.Prompt() <= reply.Usage.Prompt() || next.Usage.CacheRead == 0 {
				t.Fatalf("%v: %+v", err, next)
			}
			t.Logf("%s, then %q with %+v", callList(reply), next.Message.Text(), next.Usage)

			req.Messages = []*dolgo.Message{user(strings.Repeat("word ", 100_000))}
			_, err = m.Generate(t.Context(), req)
			if e := modelError(t, err, dolgo.ErrorOverflow); e.Window == 0 || e.Tokens < 100_000 {
				t.Errorf("%+v", e)
			}
		})
	}

	req := &dolgo.Request{Turn: 1, Messages: []*dolgo.Message{user("Is Seoul in Korea?")}}
	req.Sampling, req.Schema = sampling, []byte(`{"type":"object","properties":{"yes":{"type":"boolean"}},"required":["yes"],"additionalProperties":false}`)
	if reply, err := at(t, "llamacpp/"+model, url).Generate(t.Context(), req); err != nil || !json.Valid([]byte(reply.Message.Text())) {
		t.Errorf("%v: %+v", err, reply)
	}
}
