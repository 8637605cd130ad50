// Command floor is the least that a loop can do with the standard library: it encodes each message
// once, and has no retries, validation or storage.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/dolgo-agent/dolgo/bench/job"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func main() {
	client := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 1000}}
	job.Main(func(_ context.Context, url string) job.Agent {
		return func(_ context.Context, prompt string) (string, error) {
			body := fmt.Appendf(nil, `{"model":%q,"stream":true,"tools":[{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}],"messages":[{"role":"system","content":%q}`,
				job.ChatModel, job.Tool, job.Description, job.Schema, job.System)
			add := func(m message) { body = append(append(body, ','), job.Must(json.Marshal(m))...) }
			add(message{Role: "user", Content: prompt})
			for {
				reply, err := ask(client, url, append(body, "]}"...))
				if err != nil || len(reply.Calls) == 0 {
					return reply.Content, err
				}
				add(reply)
				add(message{Role: "tool", CallID: reply.Calls[0].ID, Content: job.LookUpJSON(reply.Calls[0].Function.Arguments)})
			}
		}
	})
}

func ask(client *http.Client, url string, body []byte) (message, error) {
	resp, err := client.Post(url+"/v1/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	defer resp.Body.Close()
	reply := message{Role: "assistant"}
	var text, args []byte
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var chunk struct{ Choices []struct{ Delta message } }
		if err := json.Unmarshal(data, &chunk); err != nil {
			return reply, err
		}
		for _, choice := range chunk.Choices {
			text = append(text, choice.Delta.Content...)
			for _, c := range choice.Delta.Calls {
				if args = append(args, c.Function.Arguments...); c.ID != "" {
					reply.Calls = append(reply.Calls, c)
				}
			}
		}
	}
	if reply.Content = string(text); len(reply.Calls) > 0 {
		reply.Calls[0].Function.Arguments = string(args)
	}
	return reply, lines.Err()
}
