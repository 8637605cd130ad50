package main

import (
	"fmt"
	"html"
)

const (
	chartWidth, chartTop, rowHeight = 860, 52, 42
	barLeft, barWidth, barHeight    = 300, 370, 14
)

// chart draws a pair of bars for each target: the best peer at full width, and dolgo to scale.
func chart(results []result) []byte {
	var body []byte
	y := chartTop
	for _, r := range results {
		for _, v := range r.verdicts() {
			if v.against != peer || v.factor == 0 {
				continue
			}
			body = fmt.Appendf(body, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s: %v</text>\n", barLeft-12, y+barHeight+5, html.EscapeString(v.title), v.metric)
			body = bar(body, y, min(1/v.lead(), 1), "ours", "dolgo, "+v.ours.show(v.metric)+" ("+v.ratio()+")")
			body = bar(body, y+barHeight+2, min(v.lead(), 1), "peer", v.other.name+", "+v.other.show(v.metric))
			y += rowHeight
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>dolgo beside the best peer in each workload</title>
<style>
text { fill: #1f2328 } .page { fill: #fff } .ours { fill: #0b7a75 } .peer { fill: #b6bcc4 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } .ours { fill: #3fc1b9 } .peer { fill: #57606a } }
</style>
<rect class="page" width="100%%" height="100%%"/>
<text x="16" y="28" font-size="15" font-weight="600">The loop's own overhead: dolgo and the best peer in each workload. Shorter is better.</text>
%[3]s</svg>
`, chartWidth, y+4, body)
}

func bar(svg []byte, y int, share float64, class, label string) []byte {
	width := max(share*barWidth, 1)
	return fmt.Appendf(svg, "<rect class=%q x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\"/><text x=\"%.1f\" y=\"%d\" font-size=\"12\">%s</text>\n",
		class, barLeft, y, width, barHeight, barLeft+width+6, y+barHeight-3, html.EscapeString(label))
}
