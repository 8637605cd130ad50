package script

import (
	"bytes"
	"cmp"
	"net/http"
	"path"
	"sync"

	"github.com/dolgo-agent/dolgo/bench/job"
)

// A Script decides the replies of one run.
type Script interface {
	next(body []byte) (reply, error)
	// verify says, after the run, what work was left undone.
	verify(output string) error
}

// A Server plays a Script on the Messages, Responses and Chat Completions APIs.
type Server struct {
	Script Script

	mu    sync.Mutex
	fault error // the first
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var write func(r reply, out []byte, model string) []byte
	model := job.ChatModel
	switch path.Base(r.URL.Path) {
	case "messages":
		write, model = reply.messages, job.Claude
	case "responses":
		write = reply.responses
	case "completions":
		write = reply.chat
	default:
		http.NotFound(w, r)
		return
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(r.Body); err != nil {
		return // the client was stopped
	}

	s.mu.Lock()
	reply, err := s.Script.next(buffer.Bytes())
	s.fault = cmp.Or(s.fault, err)
	s.mu.Unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if reply.after != nil {
		select {
		case <-reply.after:
		case <-r.Context().Done():
			return
		}
	}
	buffer.Reset()
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = w.Write(write(reply, buffer.AvailableBuffer(), model))
}

// Fault returns what was wrong with the first request that the script refused.
func (s *Server) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// Verify says what work the client left undone, given what it printed.
func (s *Server) Verify(output string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.fault, s.Script.verify(output))
}
