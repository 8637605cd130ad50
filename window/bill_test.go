package window_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
	"github.com/dolgo-agent/dolgo/window"
)

// opus is the input price of Claude Opus 5.5. Output is left out of the bill.
var opus = &dolgo.Price{Input: 4, CacheRead: 0.20, CacheWrite: 5}

// A meter bills requests as Anthropic's prompt cache does. Entries are written only at the two
// markers, after the system prompt and at the end; a read looks back 20 positions from each; a
// prefix under 512 tokens is not cached. It counts 2,200 tokens for 8 KB, whatever the text.
type meter struct {
	entries map[prefix]bool
	ids     map[step]prefix
	sizes   map[*dolgo.Message]int
	bills   []bill
}

// A prefix names the first so many messages of a request.
type prefix int

type step struct {
	before  prefix
	message *dolgo.Message
}

type bill struct {
	dolgo.Usage
	usd float64
}

func tokensIn(bytes int) int { return bytes * 2200 / 8192 }

func (m *meter) size(message *dolgo.Message) int {
	if m.sizes[message] == 0 {
		for _, b := range message.Blocks {
			switch m.sizes[message] += 5; {
			case b.Call != nil:
				m.sizes[message] += 40 // with its id, name and a path
			case b.Result != nil:
				m.sizes[message] += 15 + tokensIn(len(b.Result.Text))
			default:
				m.sizes[message] += tokensIn(len(b.Text))
			}
		}
	}
	return m.sizes[message]
}

func (m *meter) charge(req *dolgo.Request) dolgo.Usage {
	const setup, minimum, lookBack = 1500, 512, 20
	size, at, read := setup, prefix(0), 0
	if m.entries[0] {
		read = setup
	}
	for i, message := range req.Messages {
		if m.ids[step{at, message}] == 0 {
			m.ids[step{at, message}] = prefix(len(m.ids) + 1)
		}
		size, at = size+m.size(message), m.ids[step{at, message}]
		if len(req.Messages)-i <= lookBack/2 && m.entries[at] { // a message here has at most two positions
			read = size
		}
	}
	m.entries[0], m.entries[at] = setup >= minimum, size >= minimum
	usage := dolgo.Usage{CacheRead: read, CacheWrite: size - read, Output: 45}
	m.bills = append(m.bills, bill{usage, opus.Of(usage).USD})
	return usage
}

func (m *meter) total() (usd float64) {
	for _, b := range m.bills {
		usd += b.usd
	}
	return usd
}

type shape struct {
	name  string
	reads int
	size  func(file int) int
}

var shapes = []shape{
	{"300x8KB", 300, func(int) int { return 8192 }},
	{"1500x500B", 1500, func(int) int { return 500 }},
	{"1000x60B", 1000, func(int) int { return 60 }},
	{"60x100KB", 60, func(int) int { return 100 << 10 }},
	{"300xMixed", 300, func(file int) int { return []int{200, 60_000, 900, 8192, 300, 2000, 150}[file%7] }},
	{"30x8KB", 30, func(int) int { return 8192 }},
}

func (sh shape) bill(t testing.TB, policy window.Policy) (*meter, *dolgo.Session) {
	m := &meter{entries: map[prefix]bool{}, ids: map[step]prefix{}, sizes: map[*dolgo.Message]int{}}
	r, s := &reader{reads: sh.reads}, dolgo.NewSession()
	model := r.model(1_000_000)
	model.About.Price, model.Then = opus, counting(r.turn, m.charge)
	agent := agentOf(model, policy, []dolgo.Tool{readTool(func(file int) string { return source(file, sh.size(file)) })})
	agent.System = source(0, 5500)
	run(t, agent, s, "Read every file.")
	return m, s
}

func TestThreeHundredReadsCostAtMostNineThirty(t *testing.T) {
	m, s := shapes[0].bill(t, window.Policy{})
	if usd := m.total(); usd > 9.30 || usd < 5 || len(m.bills) != 301 {
		t.Errorf("$%.2f for %d requests and %d edits", usd, len(m.bills), len(editsOf(s)))
	}
}

func TestEachBatchOfMaskingPaysAndNoneComesEarly(t *testing.T) {
	for _, sh := range shapes {
		m, s := sh.bill(t, window.Policy{})
		misses := 0
		for i := 1; i < len(m.bills); i++ {
			before, now := m.bills[i-1], m.bills[i]
			if now.CacheRead >= before.Prompt() {
				continue
			}
			misses++
			fresh := tokensIn(sh.size(i)) + 65
			unmasked := before.Prompt() + fresh
			extra := now.usd - opus.Of(dolgo.Usage{CacheRead: before.Prompt(), CacheWrite: fresh}).USD
			saving := opus.Of(dolgo.Usage{CacheRead: unmasked - now.Prompt()}).USD
			if unmasked < 76_000 || extra > 21*saving {
				t.Errorf("%s, request %d: masking at %d tokens pays after %.0f turns", sh.name, i, unmasked, extra/saving)
			}
		}
		if misses != len(editsOf(s)) || misses > sh.reads/10 {
			t.Errorf("%s: %d misses, %d edits", sh.name, misses, len(editsOf(s)))
		}
	}
}

func BenchmarkBill(b *testing.B) {
	for _, sh := range shapes {
		b.Run(sh.name, func(b *testing.B) {
			for b.Loop() {
				m, s := sh.bill(b, window.Policy{})
				plain, _ := sh.bill(b, window.Policy{MaskAbove: -1})
				b.ReportMetric(m.total(), "USD")
				b.ReportMetric(plain.total(), "USD-unmasked")
				b.ReportMetric(float64(len(editsOf(s))), "edits")
			}
		})
	}
}

// BenchmarkFit times a step with nothing to do, in a history whose results are too small to mask.
func BenchmarkFit(b *testing.B) {
	for _, turns := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(turns, "turns"), func(b *testing.B) {
			r, s := &reader{reads: turns}, dolgo.NewSession()
			run(b, agentOf(r.model(0), window.Policy{MaskAbove: -1}, filesOf(60)), s, "go")
			req := s.Request()
			req.Messages = req.Messages[:len(req.Messages)-1]
			view := dolgo.View{Request: req, Model: dolgo.ModelInfo{Window: 1_000_000, Price: opus}, Tokens: s.Tokens(), Counted: len(req.Messages) - 1}
			base, turn := view.Tokens, view.Tokens/turns
			for i := 0; b.Loop(); i++ {
				// The size grows turn by turn, over a stretch as long as a quarter of the history.
				view.Reported = base + i%(turns/4)*turn
				view.Tokens = view.Reported + turn - window.MessageTokens(req.Messages[view.Counted:]...)
				if edit, err := (window.Policy{}).Fit(context.Background(), view); edit != nil || err != nil {
					b.Fatal(edit, err)
				}
			}
		})
	}
}

func TestAnIdleStepAllocatesNothing(t *testing.T) {
	model, s := (&reader{reads: 200}).model(0), dolgo.NewSession()
	run(t, agentOf(model, window.Policy{}, filesOf(60)), s, "go")
	req := model.Requests()[200]
	view := dolgo.View{Request: req, Tokens: s.Tokens(), Counted: len(req.Messages) - 1, Generate: dolgotest.Say("unused")}
	if n := testing.AllocsPerRun(10, func() { _, _ = window.Policy{}.Fit(context.Background(), view) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
