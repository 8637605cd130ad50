package sqlite

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

// reader is a model that reads another 4 KB page at each turn before the last.
type reader struct{ turns int }

func (reader) Info() dolgo.ModelInfo { return dolgo.ModelInfo{Name: "reader"} }

func (r reader) Generate(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
	if req.Turn == r.turns {
		return dolgotest.Say("done")(ctx, req)
	}
	return dolgotest.Use("read", fmt.Sprintf(`{"page":%d}`, req.Turn))(ctx, req)
}

var read = sync.OnceValue(func() dolgo.Tool {
	page := strings.Repeat("\tif err != nil { return fmt.Errorf(\"page: %w\", err) } // 돌고\n", 64)
	tool := dolgo.NewTool("read", "Reads a page.", func(_ context.Context, in struct {
		Page int `json:"page"`
	}) (string, error) {
		return fmt.Sprint(in.Page, page), nil
	})
	tool.ReadOnly = true
	return tool
})

func readingAgent(turns int) dolgo.Agent {
	return dolgo.Agent{Model: reader{turns}, Tools: []dolgo.Tool{read()}, Limits: dolgo.Limits{Turns: 1 << 30}}
}

func run(store dolgo.Store, turns int) *dolgo.Session {
	session := must(dolgo.CreateSession(ctx, store, dolgo.SessionInfo{}))
	must(readingAgent(turns).Run(ctx, session, "read"))
	return session
}

// longSession stores a session of so many turns in one go.
func longSession(store dolgo.Store, turns int) *dolgo.Session {
	return must(dolgo.CreateSession(ctx, store, dolgo.SessionInfo{}, must(run(dolgo.NewMemoryStore(), turns).Events(ctx))...))
}

func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 500, 5000} {
		b.Run(fmt.Sprint("after=", turns), func(b *testing.B) {
			session, agent := longSession(openStore(b, newPath(b)), turns), readingAgent(-1)
			check(session.Send(ctx, "more"))
			for b.Loop() {
				must(agent.Step(ctx, session))
				must(agent.Step(ctx, session))
			}
		})
	}
}

func BenchmarkResume5000Turns(b *testing.B) {
	path := newPath(b)
	id := longSession(openStore(b, path), 5000).ID()
	for b.Loop() {
		store := must(Open(ctx, path))
		must(dolgo.OpenSession(ctx, store, id))
		check(store.Close())
	}
}

func together(n int, work func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(work)
	}
	all.Wait()
}

func BenchmarkList10000Sessions(b *testing.B) {
	store := openStore(b, newPath(b))
	events := must(chat(dolgo.NewMemoryStore(), "Find out why the nightly build fails, and mend it").Events(ctx))
	together(10_000, func() {
		must(dolgo.CreateSession(ctx, store, dolgo.SessionInfo{Workspace: "/home/me/project"}, events...))
	})
	for b.Loop() {
		if len(must(store.List(ctx, dolgo.Query{}))) != 10_000 {
			b.Fatal("sessions are missing")
		}
	}
}

// BenchmarkShortRun opens a store, runs four turns in eight appends, and closes it.
func BenchmarkShortRun(b *testing.B) {
	for _, name := range []string{"existing", "new"} {
		b.Run(name, func(b *testing.B) {
			dir, n := b.TempDir(), 0
			for b.Loop() {
				if name == "new" {
					n++
				}
				store := must(Open(ctx, filepath.Join(dir, fmt.Sprint(n))))
				run(store, 4)
				check(store.Close())
			}
		})
	}
}

func Benchmark1000SessionsAtOnce(b *testing.B) {
	store := openStore(b, newPath(b))
	for b.Loop() {
		together(1000, func() { run(store, 10) })
	}
	b.ReportMetric(float64(b.N)*10_000/b.Elapsed().Seconds(), "turns/s")
}
