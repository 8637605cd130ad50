package page_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

var lookUp = dolgo.NewTool("look_up", "Looks up.", func(_ context.Context, in struct {
	Key string `json:"key"`
}) (string, error) {
	return strings.Repeat(in.Key+" 값 ", 100), nil
})

func TestInspectorShowsTheBytesThatWereSent(t *testing.T) {
	s := newSite(t, []dolgo.Tool{lookUp},
		dolgotest.Use("look_up", `{"key":"<seoul>"}`), dolgotest.Fail(&dolgo.ModelError{Kind: dolgo.ErrorTransient, Status: 529}),
		dolgotest.Use("look_up", `{"2":9007199254740993,"1":1.0}`), dolgotest.Say("Found."))
	b := s.signIn(t)
	b.say(strings.Repeat("a long prompt ", 400))
	b.shows(".ending")
	b.has(0, "#stop")
	b.click(".ending a")
	b.has(3, ".step")
	b.has(2, ".span.tool")
	b.shows(".span.failed", "transient")
	b.shows("#turn", "Turn 3", "Exactly as sent", "Found.")
	equal(t, b.eval(`["cached", "written", "cost"].map(name => document.querySelector("path." + name).getAttribute("d").split("M").length - 1)`), "2,2,3")

	b.eval(`URL.createObjectURL = (blob) => (window.saved = blob, "#"), HTMLAnchorElement.prototype.click = () => {}`)
	b.click("#download-request")
	equal(t, b.eval("saved.text()"), string(s.api.Bodies()[3]))

	b.eval(find("#plots") + ".focus()")
	b.press(kb.Home)
	b.shows("#turn", "Turn 1", "Cache miss", "first request")
	b.press(kb.ArrowRight)
	b.shows("#turn .reply .json", "9007199254740993")
	b.shows("#turn", "Failed attempt")
	b.has(0, ".toast")
}

func longSession(t testing.TB, turns int) *site {
	s := newSite(t, nil)
	model, n := dolgotest.NewModel(), 0
	model.About.Price = &dolgo.Price{Input: 4, Output: 20, CacheRead: 0.4, CacheWrite: 5}
	model.Then = func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
		turn := dolgotest.Blocks(dolgo.TextBlock("I will look up the **next** key."), dolgotest.Call("look_up", fmt.Sprintf(`{"key":"k%d"}`, n)))
		if n++; n%20 == 0 {
			turn = dolgotest.Say(fmt.Sprint("Answer ", n))
		}
		reply := must(turn(ctx, req))
		reply.Usage = dolgo.Usage{CacheRead: 250 * (n - 1), CacheWrite: 250, Output: 30}
		if n%333 == 0 {
			reply.Usage.CacheRead, reply.Usage.CacheWrite = 0, 250*n
		}
		return reply, nil
	}
	memory := dolgo.NewMemoryStore()
	session := must(dolgo.CreateSession(t.Context(), memory, dolgo.SessionInfo{}))
	for n < turns {
		must(dolgo.Agent{Model: model, Tools: []dolgo.Tool{lookUp}}.Run(t.Context(), session, fmt.Sprint("Question ", n)))
	}
	must(dolgo.CreateSession(t.Context(), s.store, dolgo.SessionInfo{ID: "long", Owner: "mina"}, must(memory.Load(t.Context(), session.ID(), 0, 0))...))
	return s
}

func TestALongSessionDrawsOnlyAPart(t *testing.T) {
	b := openTab(t).visit(longSession(t, 2000).url + "#token=mina&session=long&view=inspect")
	b.shows("#turn", "Turn 2,000", "Answer 2000")
	b.shoot("long")
	b.click("#previous")
	b.shows("#turn", "Turn 1,975")
	b.click("#to-chat")
	b.shows("#items", "Answer 2000")
	b.has(100, "#items > *")
	b.click("#earlier")
	b.has(200, "#items > *")
	if nodes := must(strconv.Atoi(b.eval(`document.querySelectorAll("*").length`))); nodes > 3000 {
		t.Errorf("the page has %d elements", nodes)
	}
}

// BenchmarkInspector times, in the page, the way from a link to the last of 2,000 turns with its
// JSON, and from a key press to the turn before.
func BenchmarkInspector(b *testing.B) {
	s, page := longSession(b, 2000), openTab(b)
	shown := func(title string) float64 {
		return must(strconv.ParseFloat(page.eval(fmt.Sprintf(`new Promise(function look(done) {
			document.querySelector("#turn h2")?.textContent === %q ? done(performance.now()) : requestAnimationFrame(() => look(done));
		})`, title)), 64))
	}
	var open, step float64
	for b.Loop() {
		page.visit("about:blank").visit(s.url + "#token=mina&session=long&view=inspect")
		open += shown("Turn 2,000")
		page.eval(find("#plots") + ".focus()")
		step -= shown("Turn 2,000")
		page.press(kb.ArrowLeft)
		step += shown("Turn 1,999")
	}
	b.ReportMetric(open/float64(b.N), "open-ms")
	b.ReportMetric(step/float64(b.N), "step-ms")
}
