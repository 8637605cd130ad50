package files

import (
	"fmt"
	"strings"

	"github.com/dolgo-agent/dolgo"
)

const (
	maxShown     = 8   // places or lines in an error
	excerptBytes = 240 // of each line there, and in grep's results
)

func ambiguous(text string, starts []int, advice string) error {
	count := fmt.Sprint(len(starts))
	if len(starts) > maxShown {
		count, starts = fmt.Sprint("more than ", maxShown), starts[:maxShown]
	}
	var lines strings.Builder
	for _, at := range starts {
		start := strings.LastIndexByte(text[:at], '\n') + 1
		line := strings.TrimRight(text[start:lineEnd(text, at)], "\r\n")
		fmt.Fprintf(&lines, "\n%d|%s", lineNumber(text, at), excerpt(line, at-start, excerptBytes))
	}
	return dolgo.Decline("old occurs in %s places. %s%s", count, advice, lines.String())
}

// noMatch shows the part of text that is most like the first line of old that it does not have.
func noMatch(text, old string) error {
	anchor, tried := "", 0
	for line := range strings.Lines(fold(old, true).text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if missing := !strings.Contains(text, line); missing || anchor == "" {
			if anchor = line; missing {
				break
			}
		}
		if tried++; tried == 50 {
			break
		}
	}
	best, column := mostAlike(text, anchor)
	if best < 0 {
		return dolgo.Decline("old is not in the file, and no line is like it. Read the file again.")
	}
	first := max(0, best-2)
	var lines strings.Builder
	number := first
	for line := range strings.Lines(text[lineStart(text, first):]) {
		if number++; number > first+min(maxShown, 4+countLines(old)) {
			break
		}
		fmt.Fprintf(&lines, "\n%d|%s", number, excerpt(strings.TrimSuffix(line, "\n"), column, excerptBytes))
	}
	return dolgo.Decline("old is not in the file. The nearest lines are:%s", lines.String())
}

// mostAlike finds the line, from 0, that shares most pairs of bytes with anchor, and where in it.
func mostAlike(text, anchor string) (best, column int) {
	var pairs [1 << 16]bool
	for i := 1; i < len(anchor); i++ {
		pairs[int(anchor[i-1])<<8|int(anchor[i])] = true
	}
	best, number, top := -1, 0, 0.0
	window := max(2*len(anchor), excerptBytes)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		for at := 0; at < len(line); at += window / 2 {
			part, shared := line[at:min(at+window, len(line))], 0
			for i := 1; i < len(part); i++ {
				if pairs[int(part[i-1])<<8|int(part[i])] {
					shared++
				}
			}
			if score := float64(min(shared, len(anchor))) / float64(min(len(line), window)+len(anchor)); score > top {
				best, column, top = number, at+len(part)/3, score
			}
		}
		number++
	}
	return best, column
}
