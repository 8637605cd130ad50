// Command anthropic is the benchmark's job done with the tool runner of Anthropic's Go SDK.
package main

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/dolgo-agent/dolgo/bench/job"
)

func lookUp(_ context.Context, args job.Args) (anthropic.BetaToolResultBlockParamContentUnion, error) {
	return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: job.LookUp(args)}}, nil
}

func main() {
	job.Main(func(_ context.Context, url string) job.Agent {
		client := anthropic.NewClient(option.WithBaseURL(url), option.WithAPIKey(job.Key))
		tools := []anthropic.BetaTool{job.Must(toolrunner.NewBetaToolFromJSONSchema(job.Tool, job.Description, lookUp))}
		return func(ctx context.Context, prompt string) (string, error) {
			runner := client.Beta.Messages.NewToolRunnerStreaming(tools, anthropic.BetaToolRunnerParams{
				DisableThread: true, // a thread keeps the history on the server; every client here resends it
				BetaMessageNewParams: anthropic.BetaMessageNewParams{
					Model:     job.Claude,
					MaxTokens: job.MaxTokens,
					System:    []anthropic.BetaTextBlockParam{{Text: job.System}},
					Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(prompt))},
				},
			})
			for events, err := range runner.AllStreaming(ctx) {
				if err != nil {
					return "", err
				}
				for _, err := range events {
					if err != nil {
						return "", err
					}
				}
			}
			return runner.LastMessage().Content[0].Text, nil
		}
	})
}
