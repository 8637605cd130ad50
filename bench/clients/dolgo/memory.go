//go:build !sqlite

package main

import (
	"context"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/bench/job"
)

func main() {
	job.Main(func(_ context.Context, url string) job.Agent { return newAgent(url, dolgo.NewSession) })
}
