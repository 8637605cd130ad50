// Command fantasy is the benchmark's job done with Fantasy's agent.
package main

import (
	"context"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/openai"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func lookUp(_ context.Context, args job.Args, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
	return fantasy.NewTextResponse(job.LookUp(args)), nil
}

func main() {
	job.Main(func(ctx context.Context, url string) job.Agent {
		provider := job.Must(openai.New(openai.WithBaseURL(url+"/v1"), openai.WithAPIKey(job.Key)))
		agent := fantasy.NewAgent(job.Must(provider.LanguageModel(ctx, job.ChatModel)),
			fantasy.WithSystemPrompt(job.System), fantasy.WithTools(fantasy.NewAgentTool(job.Tool, job.Description, lookUp)))
		return func(ctx context.Context, prompt string) (string, error) {
			result, err := agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: prompt})
			if err != nil {
				return "", err
			}
			return result.Response.Content.Text(), nil
		}
	})
}
