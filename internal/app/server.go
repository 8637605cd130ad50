package app

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/config"
	"github.com/dolgo-agent/dolgo/sandbox"
)

// Users gives each user of a server an agent and, with coding tools on, a workspace of their own.
type Users struct {
	app        *App
	root       string
	instrument func(dolgo.Agent) dolgo.Agent
}

// Users prepares the App for many users, whose workspaces lie under root. instrument is applied
// to every agent. With coding tools on it fails unless the sandbox works.
func (a *App) Users(root string, instrument func(dolgo.Agent) dolgo.Agent) (*Users, error) {
	u := &Users{app: a, root: root, instrument: instrument}
	if !a.Coding() {
		return u, nil
	}
	if a.Mode() == "full" {
		return nil, errors.New("a server's commands always run in the sandbox, so it cannot take --mode full")
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	folder := ".probe-" + rand.Text() // the nodes of a cluster share root
	probe := sandbox.New(u.policy(folder))
	defer os.RemoveAll(filepath.Join(root, folder))
	defer probe.Close()
	if err := errors.Join(os.MkdirAll(probe.Policy().Root, 0o700), probe.Check()); err != nil {
		return nil, fmt.Errorf("coding tools on a server need the sandbox: %w", err)
	}
	return u, nil
}

// Agent returns the agent for a session. It fits server.Config.Agent.
func (u *Users) Agent(_ context.Context, session dolgo.SessionInfo) (dolgo.Agent, error) {
	w, err := u.workspace(session.Owner)
	if err != nil {
		return dolgo.Agent{}, err
	}
	return u.app.agent(w, u.instrument), nil
}

func (u *Users) workspace(user string) (*Workspace, error) {
	a := u.app
	if !a.Coding() {
		return a.Workspace, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if w, ok := a.users[user]; ok {
		return w, nil
	}
	// The name is hashed, since file systems differ on case and on the forms of Hangul.
	policy := u.policy(fmt.Sprintf("%.12x", sha256.Sum256([]byte(user))))
	if err := os.MkdirAll(policy.Root, 0o700); err != nil {
		return nil, err
	}
	w, err := a.newWorkspace(policy)
	if err != nil {
		return nil, err
	}
	if a.users == nil {
		a.users = map[string]*Workspace{}
	}
	a.users[user] = w
	return w, nil
}

func (u *Users) policy(folder string) *sandbox.Policy {
	dir := filepath.Join(u.root, folder)
	return &sandbox.Policy{Root: filepath.Join(dir, "workspace"), Cache: filepath.Join(dir, "cache"), Isolated: true}
}

// Encoder returns what shows a recorded model's requests as they were sent.
func Encoder(c *config.Config) func(model string) (dolgo.Encoder, error) {
	return func(name string) (dolgo.Encoder, error) {
		model, err := OpenModel(c, name, true)
		encoder, _ := model.(dolgo.Encoder)
		return encoder, err
	}
}
