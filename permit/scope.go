package permit

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/dolgo-agent/dolgo/sandbox"
)

const (
	maxDirs   = 8
	maxFields = 64 // of one word, by braces or by splitting
	maxValue  = 4 << 10
	maxVars   = 64
	maxPaths  = 10_000 // of one word, by globbing
	// freshTemp stands for what mktemp prints.
	freshTemp = "/.mktemp/new"
)

// A scope is what is known of the shell's state at one point of a line. Its parts are never changed.
type scope struct {
	dirs []string          // where the shell may be; empty if that is unknown
	vars map[string]string // variables whose value is certain
}

// A word is an argument, after expansion but before globbing.
type word struct {
	text  string // its source, unless it is known
	shown string // as allow rules see it; empty for the further fields of one source word
	known bool
	node  *syntax.Word // nil unless it may be a glob
	view  string       // if set, the only folder whose names the glob may read
}

// or returns what holds if the shell may be in either state.
func (s scope) or(other scope) scope {
	var either scope
	if len(s.dirs) > 0 && len(other.dirs) > 0 {
		either.dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.dirs, other.dirs))))
	}
	if len(either.dirs) > maxDirs {
		either.dirs = nil
	}
	either.vars = maps.Clone(s.vars)
	maps.DeleteFunc(either.vars, func(name, value string) bool { return other.vars[name] != value })
	return either
}

// with sets a variable. An empty value counts as unknown.
func (s scope) with(name, value string) scope {
	vars := map[string]string{}
	if name != "IFS" { // it changes how every other one expands
		maps.Copy(vars, s.vars)
		delete(vars, name)
	}
	if value != "" && len(value) <= maxValue && len(vars) < maxVars {
		vars[name] = value
	}
	return scope{s.dirs, vars}
}

func (s scope) lookup(name string) string {
	if name == "PWD" && len(s.dirs) == 1 && s.vars[name] == "" {
		return s.dirs[0]
	}
	return s.vars[name]
}

// resolves reports whether a word can be expanded without running anything.
func (s scope) resolves(w *syntax.Word) bool {
	if first, ok := w.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(first.Value, "~") {
		if s.vars["HOME"] == "" || first.Value != "~" && !strings.HasPrefix(first.Value, "~/") {
			return false
		}
	}
	ok := s.vars["IFS"] == ""
	syntax.Walk(w, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			guarded := n.Exp == nil || n.Exp.Op == syntax.ErrorUnset || n.Exp.Op == syntax.ErrorUnsetOrNull
			ok = ok && n.Param != nil && s.lookup(n.Param.Value) != "" && guarded && !computes(n) && !n.Length && n.Repl == nil && n.Slice == nil
		default:
			ok = false
		}
		return ok
	})
	return ok
}

func fields(config *expand.Config, w *syntax.Word, limit int) (all []string, ok bool) {
	for field, err := range expand.FieldsSeq(config, w) {
		if err != nil || len(all) == limit {
			return nil, false
		}
		all = append(all, field)
	}
	return all, true
}

// words expands one word of source.
func (s scope) words(w *syntax.Word, source, view string) []word {
	var texts []string
	if !strings.ContainsAny(source, "\\{~$'\"`(") {
		texts = []string{source}
	} else if s.resolves(w) {
		texts, _ = fields(&expand.Config{Env: expand.FuncEnviron(s.lookup)}, w, maxFields)
	}
	if len(texts) == 0 {
		return []word{{text: source, shown: source}}
	}
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i] = word{text: text, known: true}
		if strings.ContainsAny(text, "*?[") {
			words[i].node, words[i].view = w, view
		}
	}
	if words[0].shown = source; len(texts) == 1 && !strings.ContainsAny(source, "$~") && texts[0] != "" && !strings.ContainsAny(texts[0], " \t\n'\"") {
		words[0].shown = texts[0]
	}
	return words
}

// paths lists the absolute places that a word may name, and reports whether those are all. A link
// at the end is resolved only if it is followed.
func (s scope) paths(w word, follow bool) (paths []string, known bool) {
	dirs := s.dirs
	if len(dirs) == 0 && filepath.IsAbs(w.text) {
		dirs = []string{"/"}
	}
	if !w.known || len(dirs) == 0 {
		return nil, false
	}
	for _, dir := range dirs {
		names := []string{w.text}
		if w.node != nil {
			if names, known = (scope{[]string{dir}, s.vars}).glob(w); !known {
				return nil, false
			}
		}
		for _, name := range names {
			paths = append(paths, locate(dir, name, follow))
		}
	}
	return paths, true
}

// glob expands a word in a scope with one folder. It is not known where one leads that leaves its view.
func (s scope) glob(w word) (names []string, known bool) {
	inView := true
	readDir := func(dir string) ([]os.DirEntry, error) {
		if inView = inView && (w.view == "" || sandbox.Within(w.view, locate("/", dir, true))); !inView {
			return nil, os.ErrPermission
		}
		return os.ReadDir(dir)
	}
	names, known = fields(&expand.Config{Env: expand.FuncEnviron(s.lookup), ReadDir2: readDir}, w.node, maxPaths)
	return names, known && inView
}

// locate resolves a name as the kernel does, for which link/.. is not the link's folder.
func locate(dir, name string, follow bool) string {
	if !filepath.IsAbs(name) && !strings.HasPrefix(name, "/") {
		name = dir + string(filepath.Separator) + name
	}
	parent, base := filepath.Split(name)
	if resolved, err := filepath.EvalSymlinks(parent); err == nil {
		parent = resolved
	} else {
		parent = sandbox.Real(parent)
	}
	if follow {
		return sandbox.Real(filepath.Join(parent, base))
	}
	return filepath.Join(parent, base)
}

// cd returns the scope after a cd that succeeds, and whether it might fail.
func (s scope) cd(args []word) (after scope, mayFail bool) {
	after.vars = s.vars
	args = operands(args)
	if len(args) != 1 || args[0].text == "-" || s.vars["CDPATH"] != "" {
		return after, true
	}
	dirs, known := s.paths(args[0], true)
	if !known || len(dirs) > maxDirs {
		return after, true
	}
	after.dirs = dirs
	return after, slices.ContainsFunc(dirs, func(dir string) bool { return !isDir(dir) })
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// computes reports whether an expansion evaluates text as code, or sets a variable.
func computes(p *syntax.ParamExp) bool {
	return p.Excl || p.Index != nil || p.Slice != nil || p.Exp != nil &&
		(p.Exp.Op == syntax.OtherParamOps || p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull)
}
