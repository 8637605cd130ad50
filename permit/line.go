package permit

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxCommands = 2000
	maxNesting  = 8 // of scripts within commands, as in bash -c
)

// A line is all that a shell command would do, as far as its text shows.
type line struct {
	commands     []command // as they are written; allow rules judge these
	effects      []command // those, and what they run in turn; deny rules and dangers judge these
	redirections []redirection
	computes     bool   // it has arithmetic or the like, in which a variable's text can run
	hides        bool   // it runs a command whose name is not known
	view         string // see word.view
	err          error
}

type command struct {
	assignments []string
	words       []word // none if it only assigns
	source      string
	plain       string // the source without needless quotes and spaces
	scope       scope
}

type redirection struct {
	file              word
	writes, truncates bool
	scope             scope
}

// A reader goes through one script of a line.
type reader struct {
	*line
	script string
	depth  int
}

func parseLine(script string, start scope, view string) (*line, error) {
	l := &line{view: view}
	l.read(script, start, 0)
	return l, l.err
}

func (l *line) read(script string, sc scope, depth int) scope {
	if depth > maxNesting {
		l.err = fmt.Errorf("scripts are nested more than %d deep", maxNesting)
		return sc
	}
	// The parser takes a carriage return for a space, but bash takes it for a letter.
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(script, "\r", "\x01")), "")
	switch {
	case err != nil && depth == 0:
		l.err = err
	case err != nil:
		l.hides = true
	default:
		return reader{l, script, depth}.list(file.Stmts, sc)
	}
	return sc
}

func (r reader) source(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.script))
	return r.script[min(int(node.Pos().Offset()), end):end]
}

func (r reader) list(stmts []*syntax.Stmt, sc scope) scope {
	for _, stmt := range stmts {
		_, sc = r.stmt(stmt, sc)
	}
	return sc
}

// stmt reads a statement, and returns the scope after it if it succeeds, and whatever its status.
func (r reader) stmt(stmt *syntax.Stmt, sc scope) (succeeded, after scope) {
	if len(r.effects)+len(r.commands)+len(r.redirections) > 2*maxCommands {
		r.err = fmt.Errorf("it has more than %d commands", maxCommands)
	}
	if r.err != nil {
		return sc, sc
	}
	for _, redirect := range stmt.Redirs {
		r.redirect(redirect, sc)
	}
	switch c := stmt.Cmd.(type) {
	case nil:
		return sc, sc
	case *syntax.CallExpr:
		succeeded, after = r.call(c, stmt, sc)
	case *syntax.BinaryCmd:
		succeeded, after = r.binary(c, sc)
	case *syntax.Subshell:
		r.list(c.Stmts, sc)
		return sc, sc
	case *syntax.Block:
		after = r.list(c.Stmts, sc)
		succeeded = after
	case *syntax.DeclClause:
		r.within(c, sc)
		r.note(command{source: r.source(c), plain: r.source(c), scope: sc})
		after = r.assign(c.Args, sc)
		succeeded = after
	default:
		after = r.compound(c, sc)
		succeeded = after
	}
	if stmt.Background {
		return sc, sc
	}
	if stmt.Negated {
		return after, after
	}
	return succeeded, after
}

func (r reader) note(c command) {
	if r.depth == 0 {
		r.commands = append(r.commands, c)
	}
}

func (r reader) binary(c *syntax.BinaryCmd, sc scope) (succeeded, after scope) {
	leftSucceeded, afterLeft := r.stmt(c.X, sc)
	switch c.Op {
	case syntax.AndStmt:
		succeeded, after = r.stmt(c.Y, leftSucceeded)
		return succeeded, after.or(afterLeft)
	case syntax.OrStmt:
		_, after = r.stmt(c.Y, afterLeft)
		if call, ok := c.Y.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "exit" {
			return leftSucceeded, leftSucceeded
		}
		return after.or(leftSucceeded), after.or(leftSucceeded)
	default: // each side of a pipe has a shell of its own
		r.stmt(c.Y, sc)
		return sc, sc
	}
}

// compound reads a loop, a branch or a function. Its parts may run in any order, so whatever one of
// them changes is unknown in all.
func (r reader) compound(c syntax.Command, sc scope) scope {
	if _, isFunction := c.(*syntax.FuncDecl); isFunction {
		r.computes = true // it could take the name of an allowed command
		r.within(c, scope{})
		return forget(c, sc)
	}
	sc = forget(c, sc)
	r.within(c, sc)
	return sc
}

func forget(c syntax.Node, sc scope) scope {
	syntax.Walk(c, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst:
			return false
		case *syntax.Assign:
			if n.Name != nil {
				sc = sc.with(n.Name.Value, "")
			}
		case *syntax.WordIter:
			sc = sc.with(n.Name.Value, "")
		case *syntax.CallExpr:
			if len(n.Args) > 0 {
				sc = sc.afterBuiltin(n.Args[0].Lit())
			}
		}
		return len(sc.dirs)+len(sc.vars) > 0
	})
	return sc
}

// afterBuiltin drops from a scope what the command of a name may change.
func (s scope) afterBuiltin(name string) scope {
	switch name {
	case "cd", "pushd", "popd":
		return scope{vars: s.vars}
	case "read", "unset", "mapfile", "readarray", "getopts", "source", ".":
		return scope{dirs: s.dirs}
	case "eval", "builtin", "command":
		return scope{}
	}
	return s
}

// within reads the statements inside a node, such as those of $(...).
func (r reader) within(node syntax.Node, sc scope) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			r.stmt(n, sc)
			return false
		case *syntax.CmdSubst:
			r.list(n.Stmts, sc)
			return false
		case *syntax.ProcSubst:
			r.list(n.Stmts, sc)
			return false
		case *syntax.ParamExp:
			r.computes = r.computes || computes(n)
		case *syntax.WordIter:
			r.computes = r.computes || n.Name.Value != strings.ToLower(n.Name.Value) // as in for PATH in
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop, *syntax.TestClause, *syntax.CoprocClause:
			r.computes = true
		}
		return true
	})
}

func (r reader) redirect(redirect *syntax.Redirect, sc scope) {
	r.within(redirect, sc)
	file := sc.words(redirect.Word, r.source(redirect.Word), r.view)[0]
	switch op := redirect.Op; {
	case op == syntax.Hdoc || op == syntax.DashHdoc || op == syntax.WordHdoc:
	case (op == syntax.DplIn || op == syntax.DplOut) && strings.Trim(file.text, "0123456789-") == "":
	case slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, file.text):
	default:
		writes := op != syntax.RdrIn && op != syntax.DplIn
		r.redirections = append(r.redirections, redirection{file, writes, writes && op != syntax.AppOut && op != syntax.AppAll, sc})
	}
}

func (r reader) call(call *syntax.CallExpr, stmt *syntax.Stmt, sc scope) (succeeded, after scope) {
	r.within(call, sc)
	c := command{source: r.source(call), scope: sc}
	for _, assign := range call.Assigns {
		c.assignments = append(c.assignments, r.source(assign))
	}
	plain := slices.Clone(c.assignments)
	for _, arg := range call.Args {
		words := sc.words(arg, r.source(arg), r.view)
		c.words, plain = append(c.words, words...), append(plain, words[0].shown)
	}
	c.plain = strings.Join(plain, " ")
	r.note(c)
	if len(c.words) == 0 {
		after = r.assign(call.Assigns, sc)
		return after, after
	}
	r.unwrap(c.words, r.input(stmt), sc, r.depth)
	if name := c.words[0].text; name != "cd" && name != "pushd" {
		return sc.afterBuiltin(name), sc.afterBuiltin(name)
	}
	succeeded, mayFail := sc.cd(c.words[1:])
	if mayFail {
		return succeeded, succeeded.or(sc)
	}
	return succeeded, succeeded
}

// input is the text of a statement's here-document or here-string.
func (r reader) input(stmt *syntax.Stmt) (text string) {
	for _, redirect := range stmt.Redirs {
		if redirect.Hdoc != nil {
			text = r.source(redirect.Hdoc)
		} else if redirect.Op == syntax.WordHdoc {
			text = scope{}.words(redirect.Word, r.source(redirect.Word), r.view)[0].text
		}
	}
	return text
}

func (r reader) assign(assigns []*syntax.Assign, sc scope) scope {
	for _, a := range assigns {
		var value string
		switch {
		case a.Name == nil || a.Naked:
			continue
		case a.Value == nil || a.Append || a.Index != nil:
		case sc.resolves(a.Value):
			value, _ = expand.Literal(&expand.Config{Env: expand.FuncEnviron(sc.lookup)}, a.Value) // empty, so unknown, after an error
		case slices.Contains([]string{"$(mktemp)", "$(mktemp -d)"}, strings.Trim(r.source(a.Value), `"`)):
			value = freshTemp
		}
		sc = sc.with(a.Name.Value, value)
	}
	return sc
}
