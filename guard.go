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

	// A round is stale if each of its calls has twice before given the same result. Any new call
	// or result is progress, and sets the count back.
	staleAfter = 2
	// A quick stale round scores 3 and a slow one 1, since that may be a wait for something else.
	quickStale, slowStale = 3, 1
	slowMillis            = 5000
	nudgeScore, stopScore = 6, 15
)

var hashSeed = maphash.MakeSeed()

// A guard notices a model that makes no progress, and tools that keep breaking.
type guard struct {
	seen   map[uint64]int // by hash of call and result
	score  int
	nudged bool
	breaks map[string]int // in a row, by tool
	done   tally

	// Of the open round.
	fewest int // the least often that one of its calls was seen before
	millis int64
}

func newGuard() guard {
	return guard{seen: map[uint64]int{}, breaks: map[string]int{}, done: tally{}, fewest: staleAfter}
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
	p.fewest, p.millis = min(p.fewest, p.seen[h.Sum64()]), p.millis+millis
	p.seen[h.Sum64()]++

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
	case p.fewest == 0:
		p.score, p.nudged = 0, false
	case p.fewest < staleAfter:
	case p.millis < slowMillis:
		p.score += quickStale
	default:
		p.score += slowStale
	}
	p.fewest, p.millis = staleAfter, 0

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
