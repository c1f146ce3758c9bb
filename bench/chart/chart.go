// Package chart draws a list of figures as bars, in text or as SVG.
package chart

import (
	"fmt"
	"html"
	"math"
	"strings"
	"unicode/utf8"
)

// Bar is one figure.
type Bar struct {
	Label string
	Value float64
	// Text stands after the bar.
	Text      string
	Highlight bool
}

// Text returns a bar that is width characters long for the largest value.
func Text(value, largest float64, width int) string {
	if value <= 0 || largest <= 0 {
		return ""
	}
	eighths := max(int(math.Round(value/largest*float64(8*width))), 1)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// SVG returns the bars as a picture.
func SVG(title string, bars []Bar) []byte {
	const margin, rowHeight, letterWidth, barWidth = 16, 24, 8, 400
	var largest float64
	var labelWidth, textWidth int
	for _, bar := range bars {
		largest = max(largest, bar.Value)
		labelWidth = max(labelWidth, letterWidth*utf8.RuneCountInString(bar.Label))
		textWidth = max(textWidth, letterWidth*utf8.RuneCountInString(bar.Text))
	}
	left := 2*margin + labelWidth
	width := max(left+barWidth+textWidth+margin, 2*margin+(letterWidth+1)*utf8.RuneCountInString(title))
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="26" font-size="15" font-weight="bold">%s</text>
`, width, 52+rowHeight*len(bars), margin, html.EscapeString(title))
	for i, bar := range bars {
		top, length, colour := 42+rowHeight*i, 0, "#a9b4c0"
		if largest > 0 {
			length = int(bar.Value / largest * barWidth)
		}
		if bar.Highlight {
			colour = "#1463b8"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="18" fill="%s"/><text x="%d" y="%[2]d">%[9]s</text>
`, left-8, top+14, html.EscapeString(bar.Label), left, top, length, colour, left+length+6, html.EscapeString(bar.Text))
	}
	return append(svg, "</svg>\n"...)
}
