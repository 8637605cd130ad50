package window_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/window"
)

func warningsOf(t *testing.T, name, prompt string, r *reader, count func(size int) dolgo.Usage) (warnings []string, s *dolgo.Session) {
	model := r.model(0)
	model.About.Name = name
	model.Then = counting(r.turn, func(req *dolgo.Request) dolgo.Usage { return count(window.RequestTokens(req)) })
	s = dolgo.NewSession()
	run(t, agentOf(model, window.Policy{}, filesOf(3000)), s, prompt)
	for _, e := range logOf(s) {
		if e.Reply != nil && e.Reply.Warning != "" {
			warnings = append(warnings, e.Reply.Warning)
		}
	}
	return warnings, s
}

func TestSilentTruncationIsNamedWithItsSetting(t *testing.T) {
	for name, setting := range map[string]string{"ollama/qwen3": "OLLAMA_CONTEXT_LENGTH=", "llamacpp/x": "--ctx-size", "compat/x": "OLLAMA_CONTEXT_LENGTH"} {
		for _, prompt := range []string{source(0, 40_000), strings.Repeat("오래된 출력은 가립니다. ", 900)} {
			warnings, s := warningsOf(t, name, prompt, &reader{}, func(int) dolgo.Usage { return dolgo.Usage{Input: 2048, Output: 5} })
			if len(warnings) != 1 || !strings.Contains(warnings[0], setting) || s.Tokens() != 0 {
				t.Errorf("%s: %q; size taken as %d", name, warnings, s.Tokens())
			}
		}
	}
}

func TestACountThatStopsGrowingIsNoticedAtOnce(t *testing.T) {
	cut := 0
	warnings, _ := warningsOf(t, "ollama/qwen3", "go", &reader{reads: 8}, func(size int) dolgo.Usage {
		if size > 4096 {
			cut++
		}
		return dolgo.Usage{Input: min(size, 4096), Output: 20}
	})
	if cut < 3 || len(warnings) < cut-1 || len(warnings) > cut {
		t.Errorf("%d warnings for %d cut prompts", len(warnings), cut)
	}
}

func TestHonestCountsGiveNoWarning(t *testing.T) {
	for name, count := range map[string]func(int) dolgo.Usage{
		"cached":           func(size int) dolgo.Usage { return dolgo.Usage{Input: 3, CacheRead: size, Output: 20} },
		"thrifty":          func(size int) dolgo.Usage { return dolgo.Usage{Input: size * 6 / 10, Output: 20} },
		"hidden reasoning": func(size int) dolgo.Usage { return dolgo.Usage{Input: size * 8 / 10, Output: 9000} },
		"none":             func(int) dolgo.Usage { return dolgo.Usage{} },
		"a stand-in":       func(int) dolgo.Usage { return dolgo.Usage{Input: 10, Output: 5} },
	} {
		warnings, s := warningsOf(t, "compat/x", "go", &reader{reads: 12}, count)
		if len(warnings) > 0 || s.Tokens() < 5000 {
			t.Errorf("%s: size %d, %q", name, s.Tokens(), warnings)
		}
	}
}

// The counts are those of the o200k and cl100k tokenizers, and Anthropic's published one.
func TestEstimatesLieNearRealTokenizers(t *testing.T) {
	for _, c := range []struct {
		text      string
		low, high int
	}{
		{"에이전트는 모델에게 질문하고, 모델이 요청한 도구를 실행한 뒤, 그 결과를 대화 기록에 덧붙이는 일을 반복합니다. 대화가 길어지면 오래된 출력은 가리고, " +
			"그래도 모자라면 요약합니다. 내일 아침 부산에 비가 오는지 알려 주세요. 회의는 오후 세 시에 시작하니까 삼십 분 전에 알림을 보내 줘. " +
			"이 파일에서 오타를 찾아서 고치고, 테스트가 통과하는지 확인해 주시겠어요?", 119, 193},
		{"The agent asks the model, runs the tools that it asks for, appends the results and repeats. When the conversation grows long, old output is masked.", 32, 32},
		{source(7, 4000), 1025, 1172},
	} {
		if got := window.TextTokens(c.text); got < c.low*9/10 || got > c.high*11/10 {
			t.Errorf("%d tokens for %.30q; tokenizers give %d to %d", got, c.text, c.low, c.high)
		}
	}
	noise := make([]byte, 6000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if got := window.TextTokens(base64.StdEncoding.EncodeToString(noise)); got < 4800 {
		t.Errorf("%d tokens for 8,000 characters of base64; tokenizers give about 5,500", got)
	}
}

func TestImagesCountByTheirPixelsAndMakeRoomLikeText(t *testing.T) {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 1000, 1000))); err != nil {
		t.Fatal(err)
	}
	picture := dolgo.Image{MediaType: "image/png", Data: data.Bytes()}
	message := &dolgo.Message{Blocks: []dolgo.Block{{Type: dolgo.BlockImage, Image: &picture}}}
	if got := window.MessageTokens(message) - window.MessageTokens(&dolgo.Message{}); got != 36*36 {
		t.Errorf("%d tokens", got)
	}
	shot := dolgo.RawTool("read", "", nil, func(_ context.Context, args json.RawMessage) (dolgo.Output, error) {
		return dolgo.Output{Text: string(args), Images: []dolgo.Image{picture}}, nil
	})
	model := (&reader{reads: 20}).model(8000)
	run(t, agentOf(model, window.Policy{}, []dolgo.Tool{shot}), nil, "look")
	for _, req := range model.Requests() {
		if size, err := window.RequestTokens(req), dolgotest.CheckRequest(req); size > 8000 || err != nil {
			t.Fatalf("%d tokens, %v", size, err)
		}
	}
}
