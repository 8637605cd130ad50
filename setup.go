package dolgo

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const maxToolName = 64

func legalToolName(name string) bool { return len(name) <= maxToolName && validID().MatchString(name) }

// Check reports what is wrong with the agent's fields. Every run begins with it.
func (a Agent) Check() error { return (&runner{Agent: a}).prepare() }

// prepare checks the agent and puts its setup in canonical form, so that equal setups give equal
// bytes in every process.
func (r *runner) prepare() (err error) {
	if r.Model == nil {
		return errors.New("the agent has no Model")
	}
	r.model = r.Model.Info()
	if r.limits().Cost > 0 && r.model.Price == nil {
		return fmt.Errorf("a cost limit needs a price, and that of %s is unknown", r.model.Name)
	}
	r.setup = &Setup{Model: r.model.Name, Sampling: r.Sampling}
	if !blank(r.System) {
		r.setup.System = validUTF8(r.System)
	}
	if len(r.Schema) > 0 {
		if r.setup.Schema, err = compact(r.Schema); err == nil {
			err = checkAnswerSchema(r.setup.Schema)
		}
		if err != nil {
			return fmt.Errorf("the answer's schema: %w", err)
		}
	}

	r.tools = make(map[string]Tool, len(r.Tools))
	for _, tool := range r.Tools {
		_, taken := r.tools[tool.Name]
		switch {
		case !legalToolName(tool.Name):
			return fmt.Errorf("tool name %q: use 1 to %d letters, digits, _ and -", tool.Name, maxToolName)
		case taken:
			return fmt.Errorf("two tools are named %s", tool.Name)
		case tool.Run == nil:
			return fmt.Errorf("tool %s has no Run", tool.Name)
		case len(tool.Schema) == 0:
			tool.Schema = []byte(`{"type":"object"}`)
		}
		if tool.Schema, err = compact(tool.Schema); err != nil {
			return fmt.Errorf("the schema of tool %s: %w", tool.Name, err)
		}
		tool.Description = validUTF8(tool.Description)
		r.tools[tool.Name] = tool
		r.setup.Tools = append(r.setup.Tools, tool.ToolSpec)
	}
	slices.SortFunc(r.setup.Tools, func(a, b ToolSpec) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (s *Setup) equal(t *Setup) bool {
	return s == t || s.Model == t.Model && s.samePrefix(t) && bytes.Equal(s.Schema, t.Schema) &&
		reflect.DeepEqual(s.Sampling, t.Sampling)
}

// samePrefix compares the parts that thinking signatures cover.
func (s *Setup) samePrefix(t *Setup) bool {
	return s.System == t.System && slices.EqualFunc(s.Tools, t.Tools, ToolSpec.Equal)
}
