// Command eino is the benchmark's job done with Eino's chat model agent.
package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func lookUp(_ context.Context, args job.Args) (string, error) { return job.LookUp(args), nil }

func main() {
	job.Main(func(ctx context.Context, url string) job.Agent {
		tools := []tool.BaseTool{job.Must(utils.InferTool(job.Tool, job.Description, lookUp))}
		agent := job.Must(adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
			Name:          "reader",
			Description:   job.System,
			Instruction:   job.System,
			Model:         job.Must(openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: url + "/v1", APIKey: job.Key, Model: job.ChatModel})),
			ToolsConfig:   adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: tools}},
			MaxIterations: job.MaxTurns,
		}))
		runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true})
		return func(ctx context.Context, prompt string) (answer string, err error) {
			events := runner.Query(ctx, prompt)
			for event, ok := events.Next(); ok && err == nil; event, ok = events.Next() {
				if err = event.Err; err == nil && event.Output != nil && event.Output.MessageOutput.IsStreaming {
					answer, err = textOf(event.Output.MessageOutput.MessageStream)
				}
			}
			return answer, err
		}
	})
}

func textOf(stream adk.MessageStream) (string, error) {
	defer stream.Close()
	var text strings.Builder
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		text.WriteString(chunk.Content)
	}
}
