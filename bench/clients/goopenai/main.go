// Command goopenai is the benchmark's job done with a hand-written loop over go-openai.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func main() {
	job.Main(func(_ context.Context, url string) job.Agent {
		config := openai.DefaultConfig(job.Key)
		config.BaseURL = url + "/v1"
		client := openai.NewClientWithConfig(config)
		tool := &openai.FunctionDefinition{Name: job.Tool, Description: job.Description, Parameters: json.RawMessage(job.Schema)}
		return func(ctx context.Context, prompt string) (string, error) {
			req := openai.ChatCompletionRequest{
				Model:    job.ChatModel,
				Tools:    []openai.Tool{{Type: openai.ToolTypeFunction, Function: tool}},
				Messages: []openai.ChatCompletionMessage{{Role: "system", Content: job.System}, {Role: "user", Content: prompt}},
			}
			for {
				reply, err := read(job.Must(client.CreateChatCompletionStream(ctx, req)))
				if err != nil || len(reply.ToolCalls) == 0 {
					return reply.Content, err
				}
				call := reply.ToolCalls[0]
				result := openai.ChatCompletionMessage{Role: "tool", ToolCallID: call.ID, Content: job.LookUpJSON(call.Function.Arguments)}
				req.Messages = append(req.Messages, reply, result)
			}
		}
	})
}

func read(stream *openai.ChatCompletionStream) (openai.ChatCompletionMessage, error) {
	defer stream.Close()
	reply := openai.ChatCompletionMessage{Role: "assistant"}
	var text, args strings.Builder
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return reply, err
		}
		for _, choice := range chunk.Choices {
			text.WriteString(choice.Delta.Content)
			for _, call := range choice.Delta.ToolCalls {
				if args.WriteString(call.Function.Arguments); call.ID != "" {
					reply.ToolCalls = append(reply.ToolCalls, call)
				}
			}
		}
	}
	if reply.Content = text.String(); len(reply.ToolCalls) > 0 {
		reply.ToolCalls[0].Function.Arguments = args.String()
	}
	return reply, nil
}
