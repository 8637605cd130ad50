package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dolgo-agent/dolgo"
	"github.com/dolgo-agent/dolgo/internal/config"
	"github.com/dolgo-agent/dolgo/internal/secret"
	"github.com/dolgo-agent/dolgo/internal/undo"
	"github.com/dolgo-agent/dolgo/permit"
	"github.com/dolgo-agent/dolgo/sandbox"
	"github.com/dolgo-agent/dolgo/tool/files"
	"github.com/dolgo-agent/dolgo/tool/shell"
)

// GoCacheCommand is the subcommand by which dolgo serves the sandbox's Go builds from the user's cache.
const GoCacheCommand = "go-cache"

// A Workspace is a folder with the tools that work in it and the guards around them.
type Workspace struct {
	// Changes takes back what prompts did to the files.
	Changes *undo.Tracker

	policy *sandbox.Policy
	gate   *permit.Gate
	shell  *shell.Shell
	masker *secret.Masker
	tools  []dolgo.Tool
}

// Policy is the path policy of a workspace in the terminal.
func Policy(dirs config.Dirs, root string) *sandbox.Policy {
	return &sandbox.Policy{Root: root, Hidden: []string{dirs.State, dirs.Config}}
}

// Changes returns the undo history of a workspace.
func Changes(dirs config.Dirs, policy *sandbox.Policy) *undo.Tracker {
	return undo.New(filepath.Join(dirs.State, "undo"), policy)
}

func (a *App) openWorkspace() (err error) {
	policy := Policy(a.Config.Dirs, a.Config.Workspace)
	policy.Readable = a.skillDirs()
	a.Workspace, err = a.newWorkspace(policy)
	return err
}

func (a *App) newWorkspace(policy *sandbox.Policy) (*Workspace, error) {
	c, box := a.Config, sandbox.New(policy)
	w := &Workspace{policy: policy, Changes: Changes(c.Dirs, policy)}
	box.Irreplaceable = w.Changes.Irreplaceable
	if program, err := os.Executable(); err == nil && !a.options.Server {
		box.GoCache = []string{program, GoCacheCommand}
	}
	w.masker = &secret.Masker{Keys: a.secrets()}
	w.gate = &permit.Gate{Sandbox: box, Unattended: a.options.Unattended, Uncovered: w.Changes.Uncovered}
	w.shell = &shell.Shell{Sandbox: box, Confine: w.gate.Confine, Redact: w.masker.Redact}
	// A mask confirms a guess and names the variable. So a server masks only what can reach its users:
	// its environment does so through MCP servers alone, and a user's .env may be a link to anybody's.
	if !a.options.Server || len(a.servers) > 0 {
		w.masker.Environ = os.Environ()
	}
	if !a.options.Server {
		w.masker.Dir, w.shell.OnEnvFiles = policy.Root, w.masker.Load
	}
	if a.Coding() {
		w.tools = append(files.New(policy), w.shell.Tool())
	}
	if err := w.SetMode(c.Mode); err != nil {
		return nil, err
	}
	if err := w.gate.Allow(c.Allow...); err != nil {
		return nil, err
	}
	return w, w.gate.Deny(c.Deny...)
}

func (a *App) secrets() map[string]string {
	keys := map[string]string{}
	for _, name := range secret.KeyVars() {
		if key := a.Config.Getenv(name); key != "" {
			keys[name] = key
		}
	}
	for _, server := range a.servers {
		for i, value := range server.Secrets() {
			keys[fmt.Sprintf("MCP_%s_%d", server.Name, i+1)] = value
		}
	}
	return keys
}

func (w *Workspace) close() error { return w.shell.Close() }

// Mode is the permission mode.
func (w *Workspace) Mode() string { return w.gate.Mode().String() }

// SetMode changes the permission mode, also during a run.
func (w *Workspace) SetMode(name string) error {
	mode, err := permit.ParseMode(name)
	if err == nil {
		w.gate.SetMode(mode)
	}
	return err
}

// recordChanges returns the middleware that makes calls undoable, for those that can change files.
func (w *Workspace) recordChanges(tools []dolgo.Tool) func(dolgo.ToolFunc) dolgo.ToolFunc {
	return func(next dolgo.ToolFunc) dolgo.ToolFunc {
		return func(ctx context.Context, call dolgo.Call) (dolgo.Output, error) {
			if assistantTools.has(call.Name) || !slices.ContainsFunc(tools, func(t dolgo.Tool) bool { return t.Name == call.Name && !t.ReadOnly }) {
				return next(ctx, call)
			}
			return w.Changes.Around(next)(ctx, call)
		}
	}
}

// Redact masks the known secrets in a text.
func (w *Workspace) Redact(text string) string { return w.masker.Redact(text) }
