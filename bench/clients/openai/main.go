// Command openai is the benchmark's job done with a hand-written loop over openai-go.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func main() {
	job.Main(func(_ context.Context, url string) job.Agent {
		client := openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(job.Key))
		tool := openai.FunctionDefinitionParam{Name: job.Tool, Description: openai.String(job.Description)}
		if err := json.Unmarshal([]byte(job.Schema), &tool.Parameters); err != nil {
			log.Fatal(err)
		}
		return func(ctx context.Context, prompt string) (string, error) {
			params := openai.ChatCompletionNewParams{
				Model:    job.ChatModel,
				Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(tool)},
				Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(job.System), openai.UserMessage(prompt)},
			}
			for {
				var whole openai.ChatCompletionAccumulator
				stream := client.Chat.Completions.NewStreaming(ctx, params)
				for stream.Next() {
					whole.AddChunk(stream.Current())
				}
				if err := errors.Join(stream.Err(), stream.Close()); err != nil {
					return "", err
				}
				reply := whole.Choices[0].Message
				if len(reply.ToolCalls) == 0 {
					return reply.Content, nil
				}
				params.Messages = append(params.Messages, reply.ToParam())
				for _, call := range reply.ToolCalls {
					params.Messages = append(params.Messages, openai.ToolMessage(job.LookUpJSON(call.Function.Arguments), call.ID))
				}
			}
		}
	})
}
