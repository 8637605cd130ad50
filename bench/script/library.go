package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/dolgo-agent/dolgo/bench/job"
)

const usualDeltas = 20

// A Library scripts conversations in which each turn is some text and one call, until the answer.
// No agent gets a reply before all have asked, so they really run at once.
type Library struct {
	Agents, Turns int
	AnswerDeltas  int // 20 if zero
	NoteBytes     int // in each call's arguments

	requests map[int]int
	allBegun chan struct{}
	last     [][]byte // each agent's final request
}

func (l *Library) args(turn int) job.Args {
	return job.Args{Page: turn, Note: strings.Repeat("a note. ", max(l.NoteBytes/8, 1))}
}

func (l *Library) answer() []string {
	return append(words(cmp.Or(l.AnswerDeltas, usualDeltas)), " Finished.")
}

func (l *Library) next(body []byte) (reply, error) {
	_, rest, _ := bytes.Cut(body, []byte("agent#"))
	digits, _, _ := bytes.Cut(rest, []byte("."))
	agent, err := strconv.Atoi(string(digits))
	if err != nil {
		return reply{}, errors.New("a request lacks the prompt")
	}
	if l.requests == nil {
		l.requests, l.allBegun = map[int]int{}, make(chan struct{})
	}
	turn := l.requests[agent]
	if l.requests[agent]++; turn == 0 && len(l.requests) == l.Agents {
		close(l.allBegun)
	}
	if results := bytes.Count(body, []byte("@mark")); results != turn || len(body) < turn*len(job.Page) {
		return reply{}, fmt.Errorf("request %d of agent %d holds %d results in %d bytes", turn+1, agent, results, len(body))
	}

	r := reply{id: agent*(l.Turns+1) + turn, usage: usage{input: tokensIn(len(body))}, after: l.allBegun}
	if turn < l.Turns {
		r.deltas, r.calls = words(usualDeltas), []Call{{job.Tool, l.args(turn)}}
	} else {
		r.deltas, l.last = l.answer(), append(l.last, bytes.Clone(body))
	}
	return r, nil
}

func (l *Library) verify(output string) error {
	if len(l.last) != l.Agents {
		return fmt.Errorf("%d final requests for %d agents", len(l.last), l.Agents)
	}
	for _, body := range l.last {
		if !gjson.ValidBytes(body) || !gjson.GetBytes(body, "stream").Bool() {
			return errors.New("the final request is not JSON, or asks for no stream")
		}
		history := textOf(gjson.GetBytes(body, "messages"))
		for turn := range l.Turns {
			args := l.args(turn)
			for _, want := range []string{args.Note, job.LookUp(args)} {
				var found bool
				if _, history, found = strings.Cut(history, want); !found {
					return fmt.Errorf("the final request lacks the call or the result of turn %d", turn+1)
				}
			}
		}
	}
	if answers := strings.Count(output, strings.Join(l.answer(), "")); answers < l.Agents {
		return fmt.Errorf("%d whole answers for %d agents", answers, l.Agents)
	}
	return nil
}

// textOf joins the strings in a JSON value.
func textOf(value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.Str
	}
	var text strings.Builder
	for _, member := range value.ForEach {
		text.WriteString(textOf(member))
	}
	return text.String()
}
