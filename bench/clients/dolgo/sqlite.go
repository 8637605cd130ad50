//go:build sqlite

package main

import (
	"context"
	"os"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/bench/job"
	"github.com/dolgo-agent/dolgo/sqlstore/sqlite"
)

func main() {
	store := job.Must(sqlite.Open(context.Background(), os.Getenv("BENCH_DATABASE")))
	defer store.Close()
	job.Main(func(ctx context.Context, url string) job.Agent {
		return newAgent(url, func() *dolgo.Session { return job.Must(dolgo.CreateSession(ctx, store, dolgo.SessionInfo{})) })
	})
}
