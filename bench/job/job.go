// Package job is what the library clients share: one tool, one prompt and one way to be started.
package job

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
)

// What every client tells the model.
const (
	System      = "You look things up."
	Tool        = "look_up"
	Description = "Returns one page of the manual."
	Schema      = `{"type":"object","properties":{"page":{"type":"integer"},"note":{"type":"string"}},"required":["page","note"]}`
	Key         = "fake-key-for-the-benchmark"
	Claude      = "claude-opus-5-5"
	ChatModel   = "scripted"
	MaxTokens   = 4096
	MaxTurns    = 1000
)

// Page is 4 KB of text with the quotes, tabs and line ends that JSON has to escape.
var Page = strings.Repeat("\tif name == \"page\" { return lookUp(ctx, name, options.Limit) }.\n", 64)

// Args are the tool's arguments.
type Args struct {
	Page int    `json:"page"`
	Note string `json:"note"`
}

// LookUp is the tool. Its result shows that the arguments arrived whole.
func LookUp(args Args) string {
	return fmt.Sprintf("%s%s%d bytes of notes", Page, Mark(args.Page), len(args.Note))
}

// LookUpJSON is the tool for loops that leave decoding to their user.
func LookUpJSON(arguments string) string {
	var args Args
	if err := json.Unmarshal([]byte(arguments), &args); err != nil {
		log.Fatal(err)
	}
	return LookUp(args)
}

// Mark stands in the result of one turn and no other, and JSON leaves it as it is.
func Mark(turn int) string { return "@mark" + strconv.Itoa(turn) + "@" }

// An Agent runs one conversation to its end and returns the answer.
type Agent func(ctx context.Context, prompt string) (string, error)

// Main runs as many conversations at once as BENCH_AGENTS says, and prints their answers.
func Main(build func(ctx context.Context, url string) Agent) {
	ctx := context.Background()
	agent := build(ctx, os.Getenv("BENCH_URL"))
	answers := make([]string, Must(strconv.Atoi(os.Getenv("BENCH_AGENTS"))))
	var running sync.WaitGroup
	for i := range answers {
		running.Go(func() { answers[i] = Must(agent(ctx, fmt.Sprintf("Read the manual. You are agent#%d.", i))) })
	}
	running.Wait()
	fmt.Println(strings.Join(answers, "\n"))
}

// Must ends the client at an error.
func Must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
