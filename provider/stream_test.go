package provider_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"pgregory.net/rapid"
)

func TestCallsFromCompatibleServers(t *testing.T) {
	const a, b = `"function":{"name":"f","arguments":"{\"n\":1}"}`, `"function":{"name":"f","arguments":"{\"n\":2}"}`
	const both = `f{"n":1} f{"n":2}`
	for name, tt := range map[string]struct {
		events []string
		want   string
	}{
		"all at index 0":      {[]string{calls(`{"index":0,"id":"a",` + a + `}`), calls(`{"index":0,"id":"b",` + b + `}`)}, both},
		"no index":            {[]string{calls(`{"id":"a",` + a + `},{"id":"b",` + b + `}`)}, both},
		"no index and no id":  {[]string{calls(`{` + a + `}`), calls(`{` + b + `}`)}, both},
		"one id for all":      {[]string{calls(`{"index":0,"id":"a",` + a + `}`), calls(`{"index":1,"id":"a",` + b + `}`)}, both},
		"object arguments":    {[]string{calls(`{"id":"a","function":{"name":"f","arguments":{"n":1}}}`)}, `f{"n":1}`},
		"empty arguments":     {[]string{calls(`{"id":"a","function":{"name":"f","arguments":""}}`)}, `f{}`},
		"null arguments":      {[]string{calls(`{"id":"a","function":{"name":"f","arguments":null}}`)}, `f{}`},
		"after text":          {[]string{chunk(`{"content":"Sure"}`), calls(`{"id":"a",` + a + `}`)}, `f{"n":1}`},
		"empty fragments":     {[]string{calls(`{"index":0,"id":"a",` + a + `}`), calls(`{"index":1,"id":"","function":{"name":"","arguments":""}}`)}, `f{"n":1}`},
		"the legacy form":     {[]string{chunk(`{"function_call":{"name":"f","arguments":"{"}}`), chunk(`{"function_call":{"arguments":"}"}}`)}, `f{}`},
		"an id for each part": {[]string{calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}`), calls(`{"index":0,"id":"b","function":{"arguments":"}"}}`)}, `f{}`},
		"the name repeated": {[]string{calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":"}}`),
			calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{}}"}}`)}, `f{"n":{}}`},
		"interleaved": {[]string{calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}},{"index":1,"id":"b","function":{"name":"f","arguments":"{\"n\""}}`),
			calls(`{"index":1,"function":{"arguments":":2}"}},{"index":0,"function":{"arguments":":1}"}}`)}, both},
	} {
		reply := play(t, compat, sse(append(tt.events, finish("stop"))...))
		if reply.Stop != dolgo.StopCalls || callList(reply) != tt.want {
			t.Errorf("%s: %s with %s, want %s", name, reply.Stop, callList(reply), tt.want)
		}
	}
}

func messagesStream(stop string, events ...string) string {
	return sse(append(events, `{"type":"message_delta","delta":{"stop_reason":`+stop+`}}`, `{"type":"message_stop"}`)...)
}

func start(index, block string) string {
	return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
}

func TestStopReasons(t *testing.T) {
	call := calls(`{"id":"a","function":{"name":"f","arguments":"{}"}}`)
	incomplete := func(reason string) string {
		return sse(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"}}}`)
	}
	const markup = `<tool_call>{\"name\":\"f\"}</tool_call>`
	for _, tt := range []struct {
		model, stream string
		stop          dolgo.StopReason
		detail        string
	}{
		{claude, messagesStream(`"stop_sequence"`), dolgo.StopEnd, ""},
		{claude, messagesStream(`"pause_turn"`), dolgo.StopPause, ""},
		{claude, messagesStream(`"compaction"`), dolgo.StopPause, ""},
		{claude, messagesStream(`"model_context_window_exceeded"`), dolgo.StopWindow, ""},
		{claude, messagesStream(`"schema_enforcement_failed"`), dolgo.StopInvalid, "schema"},
		{claude, messagesStream(`"tool_use"`), dolgo.StopInvalid, "held none"},
		{claude, messagesStream(`"something_new"`), dolgo.StopUnknown, ""},
		{claude, messagesStream(`"refusal","stop_details":{"category":"cyber","explanation":"No.","recommended_model":"x"}`), dolgo.StopRefusal, "No. (category: cyber) Anthropic suggests x."},
		{gpt, incomplete("max_output_tokens"), dolgo.StopLength, ""},
		{gpt, incomplete("content_filter"), dolgo.StopRefusal, "filter"},
		{gpt, incomplete("something_new"), dolgo.StopUnknown, ""},
		{gpt, sse(`{"type":"response.refusal.delta","delta":"No."}`, `{"type":"response.completed","response":{}}`), dolgo.StopRefusal, "No."},
		{gpt, sse(`{"type":"response.completed","response":{"output":[{"type":"function_call","call_id":"a","name":"f"}]}}`), dolgo.StopCalls, ""},
		{compat, sse(call, finish("length"), finish("tool_calls")), dolgo.StopLength, ""},
		{compat, sse(call, finish("content_filter")), dolgo.StopRefusal, "filter"},
		{compat, sse(call, finish("OTHER")), dolgo.StopCalls, ""},
		{compat, sse(finish("OTHER")), dolgo.StopUnknown, ""},
		{compat, sse(finish("function_call_filter: MALFORMED_FUNCTION_CALL")), dolgo.StopInvalid, "malformed"},
		{compat, sse(chunk(`{"refusal":"No."}`), finish("stop")), dolgo.StopRefusal, "No."},
		{compat, sse(chunk(`{"reasoning":"So `+markup+` it is."}`), finish("stop")), dolgo.StopInvalid, "real tool call"},
		{compat, sse(chunk(`{"content":"`+markup+`"}`), finish("stop")), dolgo.StopInvalid, "real tool call"},
		{compat, sse(chunk(`{"content":"Qwen writes `+markup+` to call one."}`), finish("stop")), dolgo.StopEnd, ""},
	} {
		if reply := play(t, tt.model, tt.stream); reply.Stop != tt.stop || !strings.Contains(reply.Detail, tt.detail) {
			t.Errorf("%s (%s), want %s (%s), from\n%s", reply.Stop, reply.Detail, tt.stop, tt.detail, tt.stream)
		}
	}
}

func TestFallbackVoidsWhatCameBefore(t *testing.T) {
	reply := play(t, claude, messagesStream(`"tool_use"`,
		start("0", `{"type":"thinking","thinking":"","signature":"old"}`),
		start("1", `{"type":"text","text":"Let me"}`),
		start("2", `{"type":"server_tool_use","id":"paired","name":"s","input":{}}`),
		start("3", `{"type":"web_search_tool_result","tool_use_id":"paired"}`),
		start("4", `{"type":"server_tool_use","id":"unpaired","name":"s","input":{}}`),
		start("5", `{"type":"tool_use","id":"a","name":"never","input":{}}`),
		start("6", `{"type":"text","text":"taken back"}`),
		`{"type":"content_block_stop","index":6,"incomplete":true}`,
		start("6", `{"type":"fallback","to":{"model":"claude-opus-4-8"}}`),
		start("7", `{"type":"thinking","thinking":"","signature":"new"}`),
		start("8", `{"type":"from_the_future","x":[1]}`),
		start("9", `{"type":"tool_use","id":"b","name":"f","input":{"n":1}}`),
	))
	if callList(reply) != `f{"n":1}` || reply.Model != "claude-opus-4-8" {
		t.Errorf("%s called %s", reply.Model, callList(reply))
	}
	has(t, encode(t, claude, after(reply)),
		"messages.1.content.#.type", `["text","server_tool_use","web_search_tool_result","fallback","thinking","from_the_future","tool_use"]`,
		"messages.1.content.4", `{"type":"thinking","thinking":"","signature":"new"}`,
		"messages.1.content.5", `{"type":"from_the_future","x":[1]}`)
	has(t, encode(t, "anthropic/claude-haiku-4-5", after(reply)), `messages.1.content.#(type=="fallback")`, "")
}

func TestLocalMessagesServer(t *testing.T) {
	// Blocks overlap, a call starts without input, and thinking is not signed.
	reply := play(t, "anthropic/qwen3", messagesStream(`"tool_use"`,
		start("0", `{"type":"thinking","thinking":""}`),
		start("1", `{"type":"tool_use","id":"a","name":"f"}`),
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"n\":1}"}}`,
	))
	has(t, encode(t, "anthropic/qwen3", after(reply)), "messages.1.content.0.thinking", `"hm"`, "messages.1.content.1.input", `{"n":1}`)
	has(t, encode(t, claude, after(reply)), "messages.1.content.#.type", `["tool_use"]`)
}

func TestFraming(t *testing.T) {
	plain := sse(chunk(`{"content":"안녕"}`), finish("stop"))
	for name, stream := range map[string]string{
		"CRLF":          strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":           "\ufeff" + plain,
		"no space":      strings.ReplaceAll(plain, "data: ", "data:"),
		"comments":      ": busy\n\nid: 1\nevent: ping\ndata:\n\n" + plain,
		"no last line":  strings.TrimSpace(plain),
		"several lines": strings.ReplaceAll(plain, `"choices":`, "\"choices\":\ndata: "),
	} {
		if got := play(t, compat, stream).Message.Text(); got != "안녕" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestLargeEvents(t *testing.T) {
	args := `{"text":"` + strings.Repeat("가", 700_000) + `"}`
	for _, name := range wires {
		if got := callList(play(t, name, whole(name, nil, []string{args}))); got != "f"+args {
			t.Errorf("%s: %d bytes of call", name, len(got))
		}
	}
	_, err := playing(t, compat, sse(strings.Repeat("[", 30<<20))).Generate(t.Context(), hello())
	modelError(t, err, dolgo.ErrorTransient)
	_, err = playing(t, compat, "data: "+strings.Repeat("x", 65<<20)).Generate(t.Context(), hello())
	if e := modelError(t, err, dolgo.ErrorInvalid); !strings.Contains(e.Message, "64 MiB") {
		t.Error(e)
	}
}

func TestNoPartOfAStreamPassesForTheWhole(t *testing.T) {
	for _, name := range wires {
		stream := whole(name, []string{"Half ", "a sentence"}, []string{`{"n"`, `:1}`})
		for n := range len(stream) {
			reply, err := playing(t, name, stream[:n]).Generate(t.Context(), hello())
			if err != nil {
				modelError(t, err, dolgo.ErrorTransient)
			} else if reply.Message.Text() != "Half a sentence" || callList(reply) != `f{"n":1}` {
				t.Fatalf("%s accepted %q", name, stream[:n])
			}
		}
	}
}

func TestDeltasAddUp(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		name, pieces := rapid.SampledFrom(wires).Draw(rt, "model"), rapid.SliceOf(rapid.String()).Draw(rt, "pieces")
		want := strings.Join(pieces, "")
		args := slices.Collect(strings.SplitAfterSeq(`{"s":`+quote(want)+`}`, `\`))
		reply := play(t, name, whole(name, pieces, args))
		var got struct{ S string }
		if err := json.Unmarshal(reply.Message.Calls()[0].Args, &got); err != nil || got.S != want || reply.Message.Text() != want {
			rt.Fatalf("%v: text %q and argument %q, want %q", err, reply.Message.Text(), got.S, want)
		}
	})
}

// fuzzStream checks that whatever a server sends, the loop can log it and ask again in valid JSON.
func fuzzStream(f *testing.F, name string, seeds ...string) {
	for _, seed := range append(seeds, whole(name, []string{"안녕"}, []string{`{"n":`, `1}`}), `{"error":"x"}`) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		agent := dolgo.Agent{Model: playing(t, name, stream), MaxRetries: -1, Limits: dolgo.Limits{Turns: 1}}
		session := dolgo.NewSession()
		result, _ := agent.Run(t.Context(), session, "hello")
		if _, err := json.Marshal(result); err != nil || result.Reason == "" {
			t.Fatalf("%v: %+v", err, result)
		}
		for _, next := range wires {
			encode(t, next, session.Request())
		}
	})
}

func FuzzMessages(f *testing.F) {
	fuzzStream(f, claude, messagesStream(`"pause_turn"`,
		start("0", `{"type":"thinking","thinking":"a","signature":"b"}`), start("1", `{"type":"compaction"}`),
		`{"type":"content_block_delta","index":1,"delta":{"type":"compaction_delta","content":"c","citation":{}}}`,
		start("2", `{"type":"fallback","to":{"model":"m"}}`), start("3", `{"type":"text","text":"d","citations":[{}]}`)))
}

func FuzzResponses(f *testing.F) {
	fuzzStream(f, gpt, sse(`{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","encrypted_content":"e"}}`,
		`{"type":"response.output_item.done","item":{"type":"other","id":"o"}}`,
		`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"a"}]}]}}`))
}

func FuzzChat(f *testing.F) {
	fuzzStream(f, compat, sse(chunk(`{"reasoning_content":"a","reasoning_details":[{"type":"reasoning.text","text":"b"}]}`),
		chunk(`{"content":[{"thinking":[{"text":"c"}]}],"extra_content":{}}`), calls(`{"function":{"name":"f"},"extra_content":{}}`),
		`{"usage":{"cost":1}}`, "[DONE]"))
}

func TestResponseThatFillsItsLimitIsCut(t *testing.T) {
	req := hello()
	req.Sampling.MaxOutputTokens = 20
	stream := sse(`{"type":"response.completed","response":{"usage":{"output_tokens":20}}}`)
	if reply, err := playing(t, gpt, stream).Generate(t.Context(), req); err != nil || reply.Stop != dolgo.StopLength {
		t.Errorf("%v, %+v", err, reply)
	}
}

func TestChunksThatBeginAlikeAreReadToTheirEnd(t *testing.T) {
	const envelope = `{"model":"first","choices":`
	reply := play(t, compat, sse(
		envelope+`[{"delta":{"content":"a"}}]}`,
		envelope+`[{"delta":{"content":"b"}}],"padding":[1]}`,
		envelope+`[{"delta":{"content":"c"}},{"delta":{"content":"d"}}]}`,
		`{"model":"second"}`,
		envelope+`[{"delta":{"content":"e"}} ] }`,
		envelope+`[{"delta":{},"finish_reason":"stop"}],"usage":{"completion_tokens":5}}`))
	if got := reply.Message.Blocks[0].Text; got != "abcde" || reply.Model != "first" || reply.Usage.Output != 5 {
		t.Errorf("%q from %s, %+v", got, reply.Model, reply.Usage)
	}
}
