package dolgo_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func manyCalls(tool string, n int) dolgotest.Turn {
	calls := make([]dolgo.Block, n)
	for i := range calls {
		calls[i] = call(tool, fmt.Sprintf(`{"n":%d}`, i))
	}
	return blocks(calls...)
}

// shapes are runs whose work should grow in step with n.
var shapes = map[string]func(n int) []dolgotest.Turn{
	"reads":   func(n int) []dolgotest.Turn { return []dolgotest.Turn{manyCalls("read", n)} },
	"writes":  func(n int) []dolgotest.Turn { return []dolgotest.Turn{manyCalls("write", n)} },
	"unknown": func(n int) []dolgotest.Turn { return []dolgotest.Turn{manyCalls("missing", n)} },
	"gated":   func(n int) []dolgotest.Turn { return []dolgotest.Turn{manyCalls("gated", n)} },
	"turns": func(n int) (turns []dolgotest.Turn) {
		for i := range n {
			turns = append(turns, use("read", fmt.Sprintf(`{"n":%d}`, i)))
		}
		return turns
	},
}

// runShape runs a script, approves all that it asks about, and opens the session again.
func runShape(t tester, script []dolgotest.Turn) {
	text := strings.Repeat("x", 4096)
	r := newRig(t, append(script, say("Done."))...).with(readOnly(constant("read", text)), constant("write", text), constant("gated", text))
	r.AroundModel, r.OnEvent, r.Permit, r.Limits.Turns = nil, nil, askAbout, -1
	_, _ = r.Run(background, r.session, "go") // it may wait
	for _, q := range r.session.Pending() {
		r.approve(q.CallID, true)
	}
	r.resume(dolgo.ReasonDone)
	r.reopen()
}

func TestAllocationIsLinear(t *testing.T) {
	for name, shape := range shapes {
		perItem := func(n int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			runShape(t, shape(n))
			runtime.ReadMemStats(&after)
			return (after.TotalAlloc - before.TotalAlloc) / uint64(n)
		}
		if small, large := perItem(500), perItem(5000); large > 2*small {
			t.Errorf("%s: %d bytes an item for 500, but %d for 5000", name, small, large)
		}
	}
}

func BenchmarkScale(b *testing.B) {
	for name, shape := range shapes {
		for _, n := range []int{500, 5000, 50_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				script := shape(n)
				for b.Loop() {
					runShape(b, script)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/item")
			})
		}
	}
}
