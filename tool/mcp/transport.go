package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/proc"
	"github.com/dolgo-agent/dolgo/internal/text"
	"github.com/dolgo-agent/dolgo/internal/webapi"
)

const (
	maxMessage = 32 << 20
	// exitGrace is how long a server has to end by itself.
	exitGrace = 500 * time.Millisecond
	maxStderr = 4 << 10
)

// dial sets the connection's session. Whether or not it fails, release frees what it took.
func (s *server) dial(conn *connection) (release func(), err error) {
	// No roots are offered: server-filesystem would swap the folders that the user named for them.
	client := sdk.NewClient(&sdk.Implementation{Name: "dolgo", Version: cmp.Or(s.client.options.Version, "dev")}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			select {
			case conn.changed <- struct{}{}:
			default:
			}
		},
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			if inv, ok := s.progress.Load(fmt.Sprint(req.Params.ProgressToken)); ok {
				inv.(*dolgo.Invocation).Progress(s.mask.Replace(progressLine(req.Params)))
			}
		},
	})
	switch {
	case s.invalid != nil:
		return func() {}, s.invalid
	case (s.Command == "") == (s.URL == ""):
		return func() {}, errors.New(`it needs either a "command" or a "url"`)
	case s.Command != "":
		return s.dialCommand(conn, client)
	}
	return s.dialURL(conn, client)
}

func (s *server) dialCommand(conn *connection, client *sdk.Client) (release func(), err error) {
	cmd := exec.Command(s.Command, s.Args...)
	if cmd.Err != nil && strings.Contains(s.Command, " ") {
		return func() {}, fmt.Errorf(`%w; put the program alone in "command" and the rest in "args"`, cmd.Err)
	}
	if cmd.Dir = s.Dir; !filepath.IsAbs(s.Dir) {
		cmd.Dir = filepath.Join(s.client.options.Dir, s.Dir)
	}
	childInput, input, err := os.Pipe()
	if err != nil {
		return func() {}, err
	}
	output, childOutput := io.Pipe()
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.environment(), childInput, childOutput, &conn.stderr, exitGrace
	process, err := proc.Start(cmd)
	childInput.Close()
	if err != nil {
		return func() { input.Close() }, err
	}

	messages, sink := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		if err := copyMessages(sink, output, &conn.stderr); errors.Is(err, bufio.ErrTooLong) {
			conn.end(fmt.Errorf("it sent a message of more than %d MB", maxMessage>>20))
		}
		output.Close()
		sink.Close()
	})
	running.Go(func() {
		err := process.Wait()
		conn.end(fmt.Errorf("it ended (%w)", cmp.Or(err, errors.New("exit status 0"))))
		childOutput.Close()
	})
	running.Go(func() {
		<-conn.ctx.Done()
		input.Close() // the protocol's way to ask it to end
		messages.Close()
		select {
		case <-process.Done():
		case <-time.After(exitGrace):
		}
		process.Stop()
	})

	conn.session, err = client.Connect(conn.ctx, &sdk.IOTransport{Reader: messages, Writer: input, MaxLineLength: -1}, nil)
	if err != nil { // if it is dying, its exit status says more than a broken pipe
		select {
		case <-conn.ctx.Done():
		case <-time.After(exitGrace):
		}
	}
	return func() {
		running.Wait()
		conn.closeSession()
	}, err
}

// copyMessages passes on a server's protocol messages, but not the banners and logs that many
// print among them, which would end the session.
func copyMessages(messages io.Writer, output io.Reader, noise io.Writer) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		line, to := bytes.TrimSpace(lines.Bytes()), noise
		if bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			to = messages
		}
		if _, err := to.Write(append(line[:len(line):len(line)], '\n')); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (s *server) dialURL(conn *connection, client *sdk.Client) (release func(), err error) {
	endpoint, err := webapi.ParseURL(s.URL)
	if err != nil {
		return func() {}, err
	}
	transport := &headerTransport{origin: endpoint, headers: s.Headers, base: http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}}
	web := &http.Client{Transport: transport}
	if !s.SSE {
		conn.session, err = client.Connect(conn.ctx, &sdk.StreamableClientTransport{Endpoint: endpoint.String(), HTTPClient: web, MaxEventSize: maxMessage}, nil)
	}
	status := int(transport.status.Load())
	if s.SSE || err != nil && (status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		var older error
		conn.session, older = client.Connect(conn.ctx, &sdk.SSEClientTransport{Endpoint: endpoint.String(), HTTPClient: web, MaxEventSize: maxMessage}, nil)
		if s.SSE || older == nil {
			err = older
		}
	}
	if status := transport.status.Load(); err != nil && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		err = fmt.Errorf(`it answered HTTP %d; give it a valid token in "headers"`, status)
	}
	return func() {
		conn.closeSession()
		transport.base.CloseIdleConnections()
	}, webapi.Cause(err)
}

func (c *connection) closeSession() {
	if c.session != nil {
		_ = c.session.Close() // it reports only why the connection ended
	}
}

// A headerTransport adds the configured headers to requests for the server, and refuses all others.
type headerTransport struct {
	origin  *url.URL
	headers map[string]string
	base    http.Transport
	status  atomic.Int32 // of the latest answer
}

func (t *headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.EqualFold(req.URL.Host, t.origin.Host) || t.origin.Scheme == "https" && req.URL.Scheme != "https" {
		return nil, fmt.Errorf("it points to another origin, %s://%s", req.URL.Scheme, req.URL.Host)
	}
	req = req.Clone(req.Context())
	for name, value := range t.headers {
		req.Header.Set(name, strings.TrimSpace(value))
	}
	resp, err := t.base.RoundTrip(req)
	if err == nil {
		t.status.Store(int32(resp.StatusCode))
	}
	return resp, err
}

// A tail keeps the end of what a server printed, to explain its failure.
type tail struct {
	mu   sync.Mutex
	last string
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = text.Tail(t.last+string(p[max(len(p)-maxStderr, 0):]), maxStderr)
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.last)
}
