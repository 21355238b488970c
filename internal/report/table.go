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

// table lays out text in a terminal. Unlike text/tabwriter it aligns columns to
// either side, knows wide characters, and takes notes beneath a row.
type table struct {
	columns []column
	rows    []row
}

type column struct {
	title   string
	numeric bool
}

type row struct{ cells, notes []string }

// add takes text that is already Printable.
func (t *table) add(cells []string, notes ...string) { t.rows = append(t.rows, row{cells, notes}) }

func (t *table) write(w io.Writer, width int) {
	var header row
	for _, c := range t.columns {
		header.cells = append(header.cells, c.title)
	}
	rows := append([]row{header}, t.rows...)
	widths := fitColumns(rows, width)
	for _, r := range rows {
		cells := make([]string, len(r.cells))
		for i, cell := range r.cells {
			cell = shorten(cell, widths[i])
			if padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)); t.columns[i].numeric {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		fmt.Fprintln(w, strings.TrimRight(indent+strings.Join(cells, columnGap), " "))
		for _, note := range r.notes {
			writeWrapped(w, indent+indent, indent+indent+indent, note, width)
		}
	}
}

// fitColumns narrows the widest columns until the table fits, or none can give.
func fitColumns(rows []row, width int) []int {
	widths := make([]int, len(rows[0].cells))
	for _, r := range rows {
		for i, cell := range r.cells {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for {
		total, widest := len(indent)+len(columnGap)*(len(widths)-1), 0
		for i, w := range widths {
			if total += w; w > widths[widest] {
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
