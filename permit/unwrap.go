package permit

import (
	"slices"
	"strings"
)

// wrappers run the command that follows their options. With each are its options that take a value.
var wrappers = map[string]string{
	"sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir", "doas": "-u -C", "env": "-u -C --unset --chdir",
	"command": "", "builtin": "", "exec": "-a", "nohup": "", "setsid": "", "busybox": "", "time": "-f -o", "nice": "-n",
	"ionice": "-c -n", "stdbuf": "-i -o -e", "timeout": "-k -s --kill-after --signal", "watch": "-n",
	"xargs": "-a -d -E -I -L -n -P -s", "npx": "-p --package",
}

var shells = []string{"sh", "bash", "zsh", "dash", "ksh"}

// unwrap notes a command, and then what it would run in turn.
func (l *line) unwrap(words []word, input string, sc scope, depth int) {
	for wraps := 0; len(words) > 0; wraps++ {
		if !words[0].known || words[0].node != nil && words[0].text != "[" || wraps > maxNesting {
			l.hides = true
			return
		}
		c := command{words: words, scope: sc}
		l.effects = append(l.effects, c)
		name, args := c.name(), words[1:]
		valued, isWrapper := wrappers[name]
		switch {
		case isWrapper:
			words = wrapped(name, args, strings.Fields(valued))
			if options := args[:max(len(args)-len(words), 0)]; (name == "env" || name == "sudo") && hasOption(options, "CDi", "chdir") {
				sc.dirs = nil
			}
			if name == "env" && hasOption(args[:len(args)-len(words)], "S", "split-string") {
				l.hides = true
			}
			if name == "xargs" && len(words) > 0 {
				words = append(slices.Clip(words), word{text: "what xargs reads"})
			}
			continue
		case name == "eval":
			l.script(args, sc, depth)
		case name == "trap" && len(args) > 1:
			l.script(args[:1], sc, depth)
		case slices.Contains(shells, name):
			l.shell(args, input, sc, depth)
		case name == "find" && depth <= maxNesting:
			for _, run := range parseFind(args).commands {
				l.unwrap(run, "", sc, depth+1)
			}
		}
		return
	}
}

func wrapped(name string, args []word, valued []string) []word {
	for len(args) > 0 {
		switch text := args[0].text; {
		case name == "command" && (text == "-v" || text == "-V"):
			return nil
		case slices.Contains(valued, text) && len(args) > 1:
			args = args[2:]
		case strings.HasPrefix(text, "-"), (name == "env" || name == "sudo") && strings.Contains(text, "="):
			args = args[1:]
		case name == "timeout":
			return args[1:]
		default:
			return args
		}
	}
	return nil
}

func (l *line) shell(args []word, input string, sc scope, depth int) {
	sc.vars = map[string]string{"HOME": sc.vars["HOME"]} // the others are not exported
	i := slices.IndexFunc(args, func(w word) bool { return hasOption([]word{w}, "c") })
	switch {
	case i >= 0 && len(operands(args[i:])) > 0:
		l.script(operands(args[i:])[:1], sc, depth)
	case input != "":
		l.read(input, sc, depth+1)
	case len(operands(args)) == 0:
		l.hides = true // the script comes through a pipe
	}
}

// script reads words as a script. Where they are not known their source stands in, which still shows
// the commands in "rm -rf $DIR".
func (l *line) script(words []word, sc scope, depth int) {
	texts := make([]string, len(words))
	for i, w := range words {
		if texts[i] = w.text; !w.known {
			l.hides, texts[i] = true, strings.TrimSuffix(strings.TrimPrefix(w.text, `"`), `"`)
		}
	}
	l.read(strings.Join(texts, " "), sc, depth+1)
}

// hasOption reports whether one of some short or long options is given. A long one may be shortened.
func hasOption(args []word, letters string, names ...string) bool {
	for _, w := range args {
		long, isLong := strings.CutPrefix(w.text, "--")
		long, _, _ = strings.Cut(long, "=")
		switch {
		case w.text == "--":
			return false
		case isLong && slices.ContainsFunc(names, func(name string) bool { return long != "" && strings.HasPrefix(name, long) }):
			return true
		case !isLong && strings.HasPrefix(w.text, "-") && strings.ContainsAny(w.text[1:], letters):
			return true
		}
	}
	return false
}

// operands returns the arguments that are not options.
func operands(args []word) (some []word) {
	for i, w := range args {
		if w.text == "--" {
			return append(some, args[i+1:]...)
		}
		if !strings.HasPrefix(w.text, "-") || w.text == "-" {
			some = append(some, w)
		}
	}
	return some
}

// found stands for the {} of find, whose places are judged with the find itself.
var found = word{text: freshTemp + "/{}", known: true}

// A search is a find command.
type search struct {
	starts   []word
	names    []string // one of which all that it finds has; none if that cannot be told
	deletes  bool
	follows  bool
	commands [][]word
}

func parseFind(args []word) (s search) {
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E"}, args[0].text) {
		s.follows, args = s.follows || args[0].text == "-L", args[1:]
	}
	for len(args) > 0 && !strings.HasPrefix(args[0].text, "-") && args[0].text != "(" && args[0].text != "!" {
		s.starts, args = append(s.starts, args[0]), args[1:]
	}
	if len(s.starts) == 0 {
		s.starts = []word{{text: ".", known: true}}
	}
	named, allNamed := false, true // the current branch, and those before it
	for i := 0; i < len(args); i++ {
		switch text := args[i].text; {
		case text == "-o" || text == "-or" || text == ",":
			named, allNamed = false, allNamed && (named || args[max(i-1, 0)].text == "-prune")
		case text == "-name" && i+1 < len(args) && args[i+1].known && (i == 0 || args[i-1].text != "!" && args[i-1].text != "-not"):
			named, s.names = true, append(s.names, args[i+1].text)
			i++
		case text == "-delete":
			s.deletes, allNamed = true, allNamed && named
		case text == "-exec" || text == "-execdir":
			var run []word
			for i++; i < len(args) && args[i].text != ";" && args[i].text != "+"; i++ {
				if run = append(run, args[i]); args[i].text == "{}" {
					run[len(run)-1] = found
				}
			}
			s.commands, allNamed = append(s.commands, run), allNamed && named
			s.deletes = s.deletes || len(run) > 0 && slices.Contains(removers, command{words: run}.name())
		}
	}
	if !allNamed {
		s.names = nil
	}
	return s
}
