package console

import (
	"strings"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/console/look"
	"github.com/dolgo-agent/dolgo/internal/console/words"
	"github.com/dolgo-agent/dolgo/internal/text"
)

// maxFragment bounds the unfinished text in a summary; the session has all of it.
const maxFragment = 4000

// Summary says how a prompt ended, what it cost and, if it is unfinished, how to go on.
func Summary(screen Screen, r dolgo.Result) {
	s := screen.Style()
	if r.Reason == dolgo.ReasonDone {
		screen.Print(s.Paint(look.Dim, s.Flow(words.T("done: %s, session %s", Spent(r.Spend), r.Session))))
		return
	}
	lines := []string{Stopped(s, r)}
	if fragment := strings.TrimSpace(r.Text); fragment != "" {
		lines = append(lines, words.T("The model's last words (an unfinished fragment, not an answer):"), look.Hang("  ", text.Visible(text.Clip(fragment, maxFragment))))
	}
	lines = append(lines, s.Paint(look.Dim, Spent(r.Spend)), words.T("To continue: %s", "dolgo run --session "+r.Session))
	screen.Print(strings.Join(lines, "\n"))
}

// Stopped says why a prompt is unfinished, and what was done until then.
func Stopped(s look.Style, r dolgo.Result) string {
	return s.Flow(s.Paint(look.Red, words.T("stopped (%s):", words.Or("reason:"+string(r.Reason), text.Line(string(r.Reason), 40)))) + " " + text.Visible(r.Detail))
}

// Spent gives the turns, tokens and cost of some work.
func Spent(spend dolgo.Spend) string {
	return words.T("%s, %d input tokens (%d cached), %d output, %s", words.Count(spend.Turns, "%d turn", "%d turns"),
		spend.Usage.Prompt(), spend.Usage.CacheRead, spend.Usage.Output, Cost(spend.Cost))
}
