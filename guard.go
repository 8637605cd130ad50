package dolgo

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
)

const (
	// maxBreaks is how often in a row a tool may break before it is switched off.
	maxBreaks = 3

	// A call or result that is new to the prompt is progress. A round is stale if each of its calls
	// has already been repeated, with the same result, since the last progress. So the same checks
	// can follow every edit.
	// A quick stale round scores 3 and a slow one 1, since that may be a wait for something else.
	quickStale, slowStale = 3, 1
	slowMillis            = 5000
	nudgeScore, stopScore = 6, 15
)

var hashSeed = maphash.MakeSeed()

// A guard notices a model that makes no progress, and tools that keep breaking.
type guard struct {
	news     int            // how many calls have made progress
	repeated map[uint64]int // by hash of call and result: news at its last repeat, or 0
	score    int
	nudged   bool
	breaks   map[string]int // in a row, by tool
	done     tally

	// Of the open round.
	fresh  bool // not stale
	millis int64
}

func newGuard() guard {
	return guard{repeated: map[uint64]int{}, breaks: map[string]int{}, done: tally{}}
}

func (p *prompt) observeCall(call Call, result *ToolResult, millis int64) {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for _, part := range []string{call.Name, string(call.Args), result.Text} {
		_, _ = h.WriteString(part) // it never fails
	}
	for _, image := range result.Images {
		_, _ = h.Write(image.Data)
	}
	at, seen := p.repeated[h.Sum64()]
	p.fresh, p.millis = p.fresh || !seen || at != p.news, p.millis+millis
	if p.repeated[h.Sum64()] = p.news; !seen {
		p.repeated[h.Sum64()], p.news, p.score, p.nudged = 0, p.news+1, 0, false
	}

	if !result.IsError {
		p.done[call.Name]++
	}
	switch {
	case p.breaks[call.Name] >= maxBreaks:
	case !result.Broken:
		delete(p.breaks, call.Name)
	default:
		if p.breaks[call.Name]++; p.breaks[call.Name] == maxBreaks {
			p.tell(CauseToolOff, switchedOff(call.Name))
		}
	}
}

func (p *prompt) observeRound() {
	switch {
	case p.fresh:
	case p.millis < slowMillis:
		p.score += quickStale
	default:
		p.score += slowStale
	}
	p.fresh, p.millis = false, 0

	if p.score >= stopScore {
		p.end(ReasonLoop, "the model keeps making the same calls and getting the same results")
	} else if p.score >= nudgeScore && !p.nudged {
		p.nudged = true
		p.tell(CauseRepeat, "You are repeating calls and getting the same results. Try something else, or give your best answer and say what is left undone.")
	}
}

func switchedOff(tool string) string {
	return fmt.Sprintf("%s broke %d times in a row and is switched off for this prompt. Give your best answer from what you have, and say what is missing.", tool, maxBreaks)
}

// A tally counts successful calls by tool.
type tally map[string]int

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s ×%d", name, t[name]))
	}
	return strings.Join(parts, ", ")
}
