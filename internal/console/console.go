// Package console shows a run line by line, and asks the questions that it raises.
package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/term"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/app"
	"github.com/dolgo-agent/dolgo/internal/text"
)

// IsTerminal reports whether a person is at the other end of the file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// Answer prints the model's answer: escaped for a terminal, and as it is for a program.
func Answer(out *os.File, answer string) error {
	if IsTerminal(out) {
		answer = text.Visible(answer)
	}
	_, err := io.WriteString(out, strings.TrimRight(answer, "\n")+"\n")
	return err
}

// A Console is a run's standard input and standard error.
type Console struct {
	in  *bufio.Reader
	out *os.File
}

// New returns a console that reads in only when it has asked something.
func New(in, out *os.File) *Console { return &Console{bufio.NewReader(in), out} }

func (c *Console) printf(format string, args ...any) {
	fmt.Fprintln(c.out, text.Visible(fmt.Sprintf(format, args...)))
}

// Show prints an event. It fits [dolgo.Agent.OnEvent].
func (c *Console) Show(e dolgo.Event) {
	switch e.Type {
	case dolgo.EventReply:
		u := e.Reply.Usage
		c.printf("turn %d: %d messages, stop %s, %d input tokens (%d cached), cost %v", e.Turn, e.Messages, e.Reply.RawStop, u.Prompt(), u.CacheRead, e.Reply.Cost)
		for _, call := range e.Reply.Message.Calls() {
			c.printf("  %s %s", call.Name, text.Line(string(call.Args), 100))
		}
	case dolgo.EventFailure:
		if e.Failure.Retry {
			c.printf("retrying in %d ms: %s", e.Failure.WaitMillis, e.Failure.Error.Message)
		}
	}
}

// Summary says how a prompt ended, what it cost and, if it is unfinished, how to go on.
func (c *Console) Summary(r dolgo.Result) {
	c.printf("%s: %d turns, cost %v, session %s %s", r.Reason, r.Turns, r.Cost, r.Session, r.Detail)
}

// Approve asks about the session's first pending call and posts the answer.
func (c *Console) Approve(ctx context.Context, a *app.App, s *dolgo.Session) error {
	q := s.Pending()[0]
	c.printf("%s\n%s\nAllow? [y/N]", q.Reason, q.Preview)
	line, _ := c.in.ReadString('\n')
	return a.Approve(ctx, s, dolgo.Approval{CallID: q.CallID, Allow: strings.TrimSpace(line) == "y"}, app.Once)
}

// Stepper returns model middleware that pauses before each request. quit ends the run.
func (c *Console) Stepper(model dolgo.Model, s *dolgo.Session, quit func()) func(dolgo.ModelFunc) dolgo.ModelFunc {
	return func(next dolgo.ModelFunc) dolgo.ModelFunc {
		return func(ctx context.Context, req *dolgo.Request) (*dolgo.Reply, error) {
			c.printf("turn %d: press Enter to send", req.Turn)
			if _, err := c.in.ReadString('\n'); err != nil {
				quit()
			}
			return next(ctx, req)
		}
	}
}
