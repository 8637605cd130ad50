package dolgotest_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo/dolgotest"
)

// post sends the members as a request's body, with headers that "Name: value" pairs can change.
func post(path, members string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/v1/"+path, strings.NewReader(`{"stream":true,`+members+`}`))
	for _, header := range append([]string{"Authorization: Bearer fake", "Anthropic-Version: 2026-10-21"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	dolgotest.NewHandler(dolgotest.NewModel(dolgotest.Say("accepted"))).ServeHTTP(w, r)
	return w
}

type refusal struct{ want, history, extra, header string }

func (c refusal) check(t *testing.T, path, members string) {
	t.Helper()
	w := post(path, c.extra+members, cmp.Or(c.header, "Accept: */*"))
	if !strings.Contains(w.Body.String(), c.want) || (w.Code == http.StatusOK) != (c.want == "accepted") {
		t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
	}
}

const hi = `{"role":"user","content":"hi"}`

func TestMessagesRefusals(t *testing.T) {
	const (
		call   = `,{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"t","input":{}}]}`
		result = `,{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}`
		marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	)
	tools := func(name, schema string) string {
		return `"tools":[{"name":"` + name + `","input_schema":` + schema + `}],`
	}
	for _, c := range []refusal{
		{want: "accepted", history: call + result, extra: tools("t", `{"type":"object"}`)},
		{want: "ids were found without", history: call + "," + hi},
		{want: "ids were found without", history: call + "," + hi + result},
		{want: "unexpected `tool_use_id`", history: result},
		{want: "unexpected `tool_use_id`", history: call + result + result},
		{want: "must be unique", history: call + result + call + result},
		{want: "should match pattern", history: strings.ReplaceAll(call+result, `"a"`, `"a.b"`)},
		{want: "JSON object", history: strings.Replace(call, "{}", `"{"`, 1) + result},
		{want: "non-whitespace", history: `,{"role":"user","content":" "}`},
		{want: "non-whitespace", extra: `"system":[{"type":"text","text":""}],`},
		{want: "non-empty content", history: `,{"role":"user","content":[]}`},
		{want: "prefill", history: `,{"role":"assistant","content":"So"}`},
		{want: "Invalid `signature`", history: `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":""}]},` + hi},
		{want: "Could not process image", history: `,{"role":"user","content":[{"type":"image","source":{"media_type":"image/png","data":"eA=="}}]}`},
		{want: "should match pattern", extra: tools(strings.Repeat("t", 65), `{"type":"object"}`)},
		{want: "top level", extra: tools("t", `{"type":"object","anyOf":[]}`)},
		{want: "temperature", extra: `"temperature":1,`},
		{want: "accepted", extra: `"temperature":1,`, header: "Anthropic-Version: 2023-06-01"},
		{want: "temperature", extra: `"temperature":0,`, header: "Anthropic-Version: 2023-06-01"},
		{want: "thinking.type", extra: `"thinking":{"type":"enabled","budget_tokens":2000},`},
		{want: "maximum of 4", extra: `"cache_control":{"type":"ephemeral"},"system":[` + strings.Repeat(marked+",", 3) + marked + `],`},
		{want: "without the beta", extra: `"fallbacks":"default",`},
		{want: "accepted", extra: `"fallbacks":"default",`, header: "Anthropic-Beta: server-side-fallback-2026-07-01"},
		{want: "Extra inputs", extra: `"store":false,`},
		{want: "not valid JSON", extra: "\"system\":\"\xff\","},
		{want: "authentication_error", header: "Authorization: "},
		{want: "anthropic-version", header: "Anthropic-Version: "},
	} {
		c.check(t, "messages", `"model":"claude-opus-5-5","max_tokens":9,"messages":[`+hi+c.history+`]`)
	}
}

func TestChatRefusals(t *testing.T) {
	const (
		call   = `,{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"t","arguments":"{}"}}]}`
		result = `,{"role":"tool","tool_call_id":"a","content":"ok"}`
	)
	for _, c := range []refusal{
		{want: "accepted", history: call + result},
		{want: "ids were found without", history: call + "," + hi},
		{want: "unexpected", history: result},
		{want: "JSON object", history: strings.Replace(call, `"{}"`, `"{"`, 1) + result},
		{want: "expected a string", history: strings.Replace(call, `"{}"`, `{}`, 1) + result},
		{want: "too long", history: strings.ReplaceAll(call+result, `"a"`, `"`+strings.Repeat("a", 41)+`"`)},
		{want: "non-empty content", history: `,{"role":"assistant","content":""},` + hi},
		{want: "not supported here", history: call + strings.Replace(result, `"ok"`, `[{"type":"image_url"}]`, 1)},
		{want: "empty array", extra: `"tools":[],`},
		{want: "max_tokens", extra: `"max_tokens":9,`},
		{want: "temperature", extra: `"temperature":0,`},
		{want: "invalid_api_key", header: "Authorization: "},
	} {
		c.check(t, "chat/completions", `"model":"gpt-5.5","messages":[`+hi+c.history+`]`)
	}
}

func TestResponsesRefusals(t *testing.T) {
	const (
		call   = `,{"type":"function_call","call_id":"a","name":"t","arguments":"{}"}`
		result = `,{"type":"function_call_output","call_id":"a","output":"ok"}`
		// The fake's ciphertext is the start of the SHA-256 of the item's id.
		reasoning = `,{"type":"reasoning","id":"","summary":[],"encrypted_content":"e3b0c44298fc1c14"}`
	)
	for _, c := range []refusal{
		{want: "accepted", history: reasoning + call + result},
		{want: "required following item", history: reasoning + "," + hi},
		{want: "invalid_encrypted_content", history: strings.Replace(reasoning, "e3", "", 1) + call + result},
		{want: "ids were found without", history: call},
		{want: "not supported here", history: `,{"role":"assistant","content":[{"type":"input_text","text":"x"}]},` + hi},
		{want: "Extra inputs", extra: `"messages":[],`},
		{want: "invalid_api_key", header: "Authorization: "},
	} {
		c.check(t, "responses", `"model":"gpt-5.5","input":[`+hi+c.history+`]`)
	}
}
