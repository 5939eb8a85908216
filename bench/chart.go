package main

import (
	"bytes"
	"fmt"
	"html"
)

// drawChart gives each comparison a pair of bars, scaled to the slower of the two.
func drawChart(bars []bar) []byte {
	const left, longest, rowHeight, top = 270, 330, 44, 16
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="880" height="%d" font-family="sans-serif" font-size="13">`+"\n", 2*top+rowHeight*len(bars))
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="#fff"/>`)
	for i, b := range bars {
		y, slower := top+rowHeight*i, max(b.graft, b.other).Seconds()
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-12, y+21, html.EscapeString(b.job))
		draw := func(y int, seconds float64, colour, label string) {
			width := max(1, longest*seconds/slower)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
				left, y, width, colour, left+width+6, y+12, html.EscapeString(label))
		}
		draw(y, b.graft.Seconds(), "#1a7f37", fmt.Sprintf("graft %.1f s: %.1f times as fast", b.graft.Seconds(), b.ratio()))
		draw(y+17, b.other.Seconds(), "#afb8c1", fmt.Sprintf("%s %.1f s", b.peer, b.other.Seconds()))
	}
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}
