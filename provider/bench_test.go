//go:build unix

package provider_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/provider"
)

// The benchmarks report the CPU time of the client alone, so their server is another process.
const serverVar = "DOLGO_BENCH_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(serverVar) == "" {
		os.Exit(m.Run())
	}
	var streams sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stream, ok := streams.Load(r.URL.Path)
		if !ok {
			var deltas, fragments int
			var api string
			_, _ = fmt.Sscanf(r.URL.Path, "/%d/%d/%s", &deltas, &fragments, &api)
			args := slices.Concat([]string{`{"path":"`}, slices.Repeat([]string{"0123456789"}, fragments), []string{`"}`})
			stream = whole(api, slices.Repeat([]string{"word "}, deltas), args)
			streams.Store(r.URL.Path, stream)
		}
		_, _ = io.WriteString(w, stream.(string))
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// benchServer returns the base URL at which a model gets text deltas, and then a call with
// ten-byte fragments of arguments.
func benchServer(b *testing.B, model string, deltas, fragments int) string {
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{serverVar + "=1"}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait()
	})
	url, _ := bufio.NewReader(stdout).ReadString('\n')
	return fmt.Sprintf("%s/%d/%d/%s", strings.TrimSpace(url), deltas, fragments, model)
}

func cpu(work func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	work()
	return used() - before
}

var fileText = strings.Repeat("\tif err := step(\"next\"); err != nil { return err } // one line\n", 66)[:4096]

// bareLoop is the floor: net/http and encoding/json, each message encoded once, and no checks.
func bareLoop(b *testing.B, url string, turns int) {
	type function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
	type call struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	}
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
		CallID  string `json:"tool_call_id,omitempty"`
		Calls   []call `json:"tool_calls,omitempty"`
	}
	body := []byte(`{"model":"m","stream":true,"messages":[{"role":"user","content":"go"}`)
	for range turns {
		resp, err := http.Post(url+"/chat/completions", "application/json", bytes.NewReader(append(body, "]}"...)))
		if err != nil {
			b.Fatal(err)
		}
		var text, args strings.Builder
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			var chunk struct{ Choices []struct{ Delta message } }
			data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
			if !ok || json.Unmarshal(data, &chunk) != nil || len(chunk.Choices) == 0 {
				continue
			}
			text.WriteString(chunk.Choices[0].Delta.Content)
			for _, c := range chunk.Choices[0].Delta.Calls {
				args.WriteString(c.Function.Arguments)
			}
		}
		resp.Body.Close()
		for _, m := range []message{
			{Role: "assistant", Content: text.String(), Calls: []call{{"c1", function{"f", args.String()}}}},
			{Role: "tool", CallID: "c1", Content: fileText},
		} {
			encoded, _ := json.Marshal(m)
			body = append(append(body, ','), encoded...)
		}
	}
}

// compare times a model's work and the bare loop's, turn about.
func compare(b *testing.B, deltas, fragments, turns int, work func(b *testing.B, model dolgo.Model)) {
	for _, name := range wires {
		b.Run(strings.Split(name, "/")[0], func(b *testing.B) {
			model := open(b, name, provider.Options{BaseURL: benchServer(b, name, deltas, fragments)})
			bareURL := benchServer(b, compat, deltas, fragments)
			var ours, bare time.Duration
			for b.Loop() {
				ours += cpu(func() { work(b, model) })
				bare += cpu(func() { bareLoop(b, bareURL, turns) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds()*1000/float64(b.N), "cpu-ms")
			b.ReportMetric(bare.Seconds()*1000/float64(b.N), "bare-cpu-ms")
			b.ReportMetric(float64(ours)/float64(bare), "x-bare")
		})
	}
}

// BenchmarkTurns runs the whole loop: 200 turns of 20 deltas, one call and a result of 4 KB.
func BenchmarkTurns(b *testing.B) {
	const turns = 200
	reads := 0
	read := dolgo.NewTool("f", "Reads a file.", func(context.Context, struct {
		Path string `json:"path"`
	}) (string, error) {
		reads++ // equal results would look like a model that is stuck
		return fmt.Sprint(reads, fileText), nil
	})
	compare(b, 20, 1, turns, func(b *testing.B, model dolgo.Model) {
		agent := dolgo.Agent{Model: model, Tools: []dolgo.Tool{read}, Limits: dolgo.Limits{Turns: turns}}
		if result, err := agent.Run(b.Context(), dolgo.NewSession(), "go"); result.Turns != turns {
			b.Fatal(result, err)
		}
	})
}

func BenchmarkStream(b *testing.B) {
	for _, tt := range []struct {
		name              string
		deltas, fragments int
	}{{"100k-deltas", 100_000, 0}, {"1M-deltas", 1_000_000, 0}, {"1MB-arguments", 0, 100_000}, {"10MB-arguments", 0, 1_000_000}} {
		b.Run(tt.name, func(b *testing.B) {
			compare(b, tt.deltas, tt.fragments, 1, func(b *testing.B, model dolgo.Model) {
				req := hello()
				req.OnDelta = func(dolgo.Delta) {}
				reply, err := model.Generate(b.Context(), req)
				if err != nil || len(reply.Message.Text()) != 5*tt.deltas || len(reply.Message.Calls()[0].Args) < 10*tt.fragments {
					b.Fatal("the reply is incomplete: ", err)
				}
			})
		})
	}
}
