package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// quantile returns NaN for no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[int(math.Round(q*float64(len(values)-1)))]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// figure rounds to three digits, which is more than the noise allows.
func figure(v float64) string {
	if math.IsNaN(v) {
		return "–"
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	text := strconv.FormatFloat(v, 'f', -1, 64)
	for i := len(text) - 3; v >= 1000 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func printTable(rows [][]string) {
	fmt.Println()
	for i, row := range rows {
		fmt.Println("| " + strings.Join(row, " | ") + " |")
		if i == 0 {
			fmt.Println("|---" + strings.Repeat("|--:", len(row)-1) + "|")
		}
	}
}

// chart draws a panel of bars for each series, two to a row.
func chart(systems []string, measures []series) []byte {
	const width, label, longest, line = 420, 70, 270, 22
	height := 50 + line*len(systems)
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#222">`+"\n",
		2*width, height*((len(measures)+1)/2))
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, m := range measures {
		better, top := "lower", 0.0
		if m.higher {
			better = "higher"
		}
		for _, system := range systems {
			if runs, ok := m.runs[system]; ok {
				top = max(top, median(runs))
			}
		}
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)"><text y="22"><tspan font-weight="bold">%s</tspan> (%s is better)</text>`+"\n",
			10+i%2*width, i/2*height, m.title, better)
		y := 34
		for _, system := range systems {
			value, colour := median(m.runs[system]), "#9aa4b0"
			if system == "floor" {
				continue
			}
			if system == "dueq" {
				colour = "#1565c0"
			}
			length := max(longest*value/top, 1)
			fmt.Fprintf(&svg, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				y+13, system, label, y, length, colour, label+length+6, y+13, figure(value))
			y += line
		}
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
