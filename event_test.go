package dolgo_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/dolgotest"
)

func TestResultLine(t *testing.T) {
	for cost, price := range map[string]*dolgo.Price{"0.25": {Output: 250e3 / 500}, "null": nil} {
		r := newRig(t, billed(dolgo.Usage{Input: 2194, Output: 500}, say("<끝>")))
		r.model.About.Price, r.Now = price, func() time.Time { return time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC) }
		r.run(dolgo.ReasonDone)
		line, err := r.events[len(r.events)-1].MarshalJSON()
		check(t, err)
		equal(t, string(line), `{"type":"result","session":"`+r.session.ID()+`","reason":"done","text":"<끝>","turns":1,"cost_usd":`+cost+
			`,"usage":{"input":2194,"cache_read":0,"cache_write":0,"output":500},"seq":4,"time":"2027-01-02T03:04:05Z"}`)
	}
}

// eventful returns a rig whose run has given most kinds of event.
func eventful(t tester) *rig {
	r, _ := family(t, cycle(use("gated", `{"a":"<\u0062>","n":1.0}`), say("Found.")), []dolgo.Tool{constant("gated", "ok")})
	r.with(camera(picture(t)))
	r.Model = dolgotest.NewModel(blocks(dolgotest.Redacted(), task, call("camera", "{"), call("camera", "")), fails(dolgo.ErrorImage), stopped(dolgo.StopLength, dolgo.TextBlock("D")), say("one."))
	r.Sampling.Temperature = new(0.0)
	check(t, r.session.SetMeta(background, map[string]string{"a": "b"}))
	r.ends(dolgo.ReasonWaiting)(r.Run(background, r.session, "go", picture(t)))
	r.approve(r.session.Pending()[0].CallID, true)
	r.resume(dolgo.ReasonDone)
	return r
}

func TestEventsSurviveJSON(t *testing.T) {
	for _, event := range eventful(t).events {
		line, err := event.MarshalJSON()
		check(t, err)
		lacks(t, string(line), "\n")
		var back dolgo.Event
		check(t, json.Unmarshal(line, &back))
		if event.Posted = 0; event.Child != nil {
			event, back = *event.Child, *back.Child
		}
		equal(t, back, event)
	}
}

func TestDamagedLogsAreRefused(t *testing.T) {
	log := eventful(t).log()
	at := func(kind dolgo.EventType) int {
		return slices.IndexFunc(log, func(e dolgo.Event) bool { return e.Type == kind })
	}
	for want, damage := range map[string]func([]dolgo.Event){
		"its seq":      func(log []dolgo.Event) { log[2].Seq++ },
		"newer dolgo":  func(log []dolgo.Event) { log[0].Type = "novel" },
		"incomplete":   func(log []dolgo.Event) { log[at(dolgo.EventReply)].Reply = nil },
		"out of place": func(log []dolgo.Event) { log[at(dolgo.EventToolResult)].Type = dolgo.EventMeta },
	} {
		damaged := slices.Clone(log)
		damage(damaged)
		_, err := dolgo.CreateSession(background, dolgo.NewMemoryStore(), dolgo.SessionInfo{}, damaged...)
		contains(t, fmt.Sprint(err), want)
	}
}

// FuzzLog checks that any log that opens gives valid requests.
func FuzzLog(f *testing.F) {
	var lines []string
	for _, event := range eventful(f).log() {
		line, _ := event.MarshalJSON()
		lines = append(lines, string(line))
	}
	for end := range lines {
		f.Add(strings.Join(lines[:end+1], "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var log []dolgo.Event
		for line := range strings.Lines(text) {
			var event dolgo.Event
			if event.UnmarshalJSON([]byte(line)) == nil {
				log = append(log, event)
			}
		}
		s, err := dolgo.CreateSession(background, dolgo.NewMemoryStore(), dolgo.SessionInfo{}, log...)
		if err != nil {
			return
		}
		r := newRig(t, say("Done."))
		r.session = s
		r.run(dolgo.ReasonDone)
	})
}
