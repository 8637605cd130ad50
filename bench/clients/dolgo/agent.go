// Command dolgo is the benchmark's job done with the dolgo library. Built with the tag sqlite, it
// keeps its sessions on disk.
package main

import (
	"context"
	"os"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/bench/job"
	"github.com/dolgo-agent/dolgo/provider"
)

func newAgent(url string, newSession func() *dolgo.Session) job.Agent {
	name := "anthropic/" + job.Claude
	if os.Getenv("BENCH_WIRE") == "chat" {
		name, url = "compat/"+job.ChatModel, url+"/v1"
	}
	tool := dolgo.NewTool(job.Tool, job.Description, func(_ context.Context, args job.Args) (string, error) {
		return job.LookUp(args), nil
	})
	agent := dolgo.Agent{
		Model:   job.Must(provider.Open(name, provider.Options{BaseURL: url, APIKey: job.Key})),
		System:  job.System,
		Tools:   []dolgo.Tool{tool},
		Limits:  dolgo.Limits{Turns: job.MaxTurns},
		OnEvent: func(dolgo.Event) {}, // so that every delta is delivered
	}
	return func(ctx context.Context, prompt string) (string, error) {
		result, err := agent.Run(ctx, newSession(), prompt)
		if err != nil {
			return "", err
		}
		return result.Text, nil
	}
}
