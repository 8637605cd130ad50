package permit

import (
	"os"
	"path/filepath"

	"github.com/dolgo-agent/dolgo/sandbox"
)

// A cover asks undo about paths, each at most once, since an answer can cost a look at the whole
// workspace.
type cover struct {
	policy    *sandbox.Policy
	uncovered func(abs string) string
	reasons   map[string]string
	topDown   bool // an answer for a folder can spare those for all that is in it
}

// uncovered returns the reason why destroying one of some paths would lose something for good.
func (h *hearing) uncovered(paths []string) string {
	const few = 4
	if h.Uncovered == nil || h.settings.mode == Full || h.confinement == sandbox.ReadOnly {
		return ""
	}
	c := cover{h.policy, h.Uncovered, map[string]string{}, len(paths) > few}
	for _, abs := range paths {
		if !sandbox.Within(h.policy.Workspace(), abs) || h.confinement != sandbox.Unconfined && (h.policy.Hides(abs) || h.policy.Protects(abs)) {
			continue // the sandbox, or the question about leaving it, sees to those
		}
		if reason := c.loss(abs); reason != "" {
			return reason
		}
	}
	return ""
}

// loss passes over what can be rebuilt, also inside a folder.
func (c cover) loss(abs string) string {
	info, err := os.Lstat(abs)
	if err != nil || c.policy.Rebuildable(abs) || c.ask(abs) == "" {
		return ""
	}
	if !info.IsDir() || c.policy.Protects(abs) {
		return c.ask(abs)
	}
	entries, err := os.ReadDir(abs)
	if err != nil {
		return c.ask(abs)
	}
	for _, entry := range entries {
		if reason := c.loss(filepath.Join(abs, entry.Name())); reason != "" {
			return reason
		}
	}
	return ""
}

func (c cover) ask(abs string) string {
	reason, asked := c.reasons[abs]
	if parent := filepath.Dir(abs); !asked && (!c.topDown || len(parent) <= len(c.policy.Workspace()) || c.ask(parent) != "") {
		reason = c.uncovered(abs)
	}
	c.reasons[abs] = reason
	return reason
}
