package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	indent    = "  "
	columnGap = "  "
	// narrowest is the least that a column of names is cut to. A UUID fits.
	narrowest = 36
)

// write lays the table out for a terminal. Unlike text/tabwriter it aligns columns to
// either side, knows wide characters, and puts notes beneath a row.
func (t *table) write(w io.Writer, width int) {
	lines := make([][]string, 1+len(t.Rows))
	for _, c := range t.Columns {
		lines[0] = append(lines[0], strings.ToUpper(c.Title))
	}
	for i, r := range t.Rows {
		for _, c := range r.Cells {
			lines[i+1] = append(lines[i+1], c.String())
		}
	}
	widths := fitColumns(lines, width)
	for n, cells := range lines {
		for i, text := range cells {
			text = shorten(text, widths[i])
			if padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(text)); t.Columns[i].Kind == numberColumn {
				cells[i] = padding + text
			} else {
				cells[i] = text + padding
			}
		}
		fmt.Fprintln(w, strings.TrimRight(indent+strings.Join(cells, columnGap), " "))
		if n == 0 {
			continue
		}
		for _, note := range t.Rows[n-1].Notes {
			writeWrapped(w, indent+indent, indent+indent+indent, note.String(), width)
			for _, line := range note.Paste {
				fmt.Fprintln(w, indent+indent+indent+Printable(line))
			}
		}
	}
}

// fitColumns narrows the widest columns until the table fits, or none can give.
func fitColumns(rows [][]string, width int) []int {
	widths := make([]int, len(rows[0]))
	for _, r := range rows {
		for i, text := range r {
			widths[i] = max(widths[i], uniseg.StringWidth(text))
		}
	}
	for {
		total, widest := len(indent)+len(columnGap)*(len(widths)-1), 0
		for i, w := range widths {
			total += w
			if w > widths[widest] {
				widest = i
			}
		}
		if total <= width || widths[widest] <= narrowest {
			return widths
		}
		widths[widest]--
	}
}

// shorten cuts out the middle, since ids tend to differ at the end.
func shorten(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	var characters []string
	for g := uniseg.NewGraphemes(text); g.Next(); {
		characters = append(characters, g.Str())
	}
	var head, tail string
	for i, j := 0, len(characters)-1; i < j; i, j = i+1, j-1 {
		if uniseg.StringWidth(head+characters[i]+"…"+characters[j]+tail) > width {
			break
		}
		head, tail = head+characters[i], characters[j]+tail
	}
	return head + "…" + tail
}

// writeWrapped starts the first line with first, and the others with rest.
func writeWrapped(w io.Writer, first, rest, text string, width int) {
	line, empty := first, true
	for word := range strings.FieldsSeq(text) {
		switch {
		case empty:
			line, empty = line+word, false
		case uniseg.StringWidth(line)+1+uniseg.StringWidth(word) > width:
			fmt.Fprintln(w, line)
			line = rest + word
		default:
			line += " " + word
		}
	}
	fmt.Fprintln(w, line)
}
