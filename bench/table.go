package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// printTables writes Markdown: the verdicts, and then every client's figures.
func printTables(w io.Writer, results []result) {
	lines := [][]string{{"Workload", "Measure", "dolgo", "Best other", "Ratio", "Target", "Holds"}}
	for _, r := range results {
		for _, v := range r.verdicts() {
			target, holds := fmt.Sprintf("%gx less", v.factor), "yes"
			if v.against == floor {
				target = fmt.Sprintf("within %gx", v.factor)
			}
			if v.factor == 1 {
				target = "less"
			}
			if v.factor == 0 {
				target, holds = "none", ""
			} else if !v.holds() {
				holds = "**no**"
			}
			lines = append(lines, []string{r.title, v.metric.String(), v.ours.show(v.metric), v.other.name + ", " + v.other.show(v.metric), v.ratio(), target, holds})
		}
	}
	printTable(w, lines)
	for _, kind := range []string{"library", "terminal"} {
		printTable(w, byClient(slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !strings.HasPrefix(r.title, kind) })))
	}
}

func byClient(results []result) [][]string {
	header := []string{"Workload"}
	for _, r := range results {
		for _, e := range r.entries {
			if !slices.Contains(header, e.name) {
				header = append(header, e.name)
			}
		}
	}
	lines := [][]string{header}
	for _, r := range results {
		for _, g := range slices.CompactFunc(slices.Clone(r.goals), func(a, b goal) bool { return a.metric == b.metric }) {
			line := make([]string, len(header))
			line[0] = fmt.Sprintf("%s: %v", strings.TrimPrefix(strings.TrimPrefix(r.title, "library, "), "terminal, "), g.metric)
			for _, e := range r.entries {
				line[slices.Index(header, e.name)] = e.show(g.metric)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func printTable(w io.Writer, lines [][]string) {
	if len(lines) == 1 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table)
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(table, "| %s\t|\n", strings.Join(line, "\t| "))
	}
	_ = table.Flush()
}
