package report

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

// table is what every page, and the terminal, lists things in. Its text is made printable when it is drawn.
type table struct {
	// ID names its section of a page.
	ID, Title string
	// Class is "listed" for one that the replay's script sorts, filters and pages, or "timeline".
	Class   string
	Intro   string
	Columns []column
	Rows    []row
	// Empty is shown in place of no rows. A table with neither is left out.
	Empty string
	// Foot says what was left out, and Links where it is.
	Foot  string
	Links []cell
}

type column struct {
	Title string
	Kind  columnKind
	// Link sorts by the column, and Sorted is "ascending" or "descending" if the rows are.
	Link, Sorted string
}

// columnKind is also a CSS class.
type columnKind string

const (
	idColumn     columnKind = "id"
	nameColumn   columnKind = ""
	numberColumn columnKind = "n"
	timeColumn   columnKind = "t"
	barColumn    columnKind = "bar"
)

func columnOf(title string, kind columnKind) column { return column{Title: title, Kind: kind} }

type row struct {
	// Key tells the row from its neighbours when the page is refreshed, sorted or linked to.
	Key, Class string
	Cells      []cell
	// Notes run across the table beneath the cells.
	Notes []cell
	// Words are further text that the filter finds the row by.
	Words string
	// Detail opens beneath the row. It is made while the page is written, and then dropped.
	Detail func() detail
}

type detail struct {
	Title  string
	Charts []chart
	Table  *table
}

type cell struct {
	Badges     []badge
	Text, Link string
	// Lead comes before the text and Aside after it, in a quieter colour.
	Lead, Aside string
	// Paste is lines of config that follow as a block. Only a note has any.
	Paste []string
	// Indent is in levels.
	Indent int
	Bar    *extent
}

// badge is a word in the colour of its Class, which is an action or a breaker's state.
type badge struct{ Class, Text string }

// extent is in percent of the cell's width.
type extent struct{ Left, Width float64 }

func plain(text string) cell { return cell{Text: text} }

// withOverride adds to a trip's note the YAML that would have spared it, if there is any.
func (c cell) withOverride(override string) cell {
	if override != "" {
		c.Paste = append([]string{"# If this was a false alarm, add under the runguard processor:"}, strings.Split(strings.TrimSpace(override), "\n")...)
	}
	return c
}

func number(n int64) cell { return plain(count(n)) }

// String is the cell for a terminal.
func (c cell) String() string {
	var parts []string
	for _, b := range c.Badges {
		parts = append(parts, b.Text)
	}
	return Printable(strings.TrimSpace(strings.Join(append(parts, strings.TrimSpace(c.Lead+" "+c.Text), c.Aside), " ")))
}

// link is how every page links: start, which ends in "?" or "#", and the pairs of name and value that are not empty.
// Addresses are relative, so that a proxy can serve the pages under any path.
func link(start string, pairs ...string) string {
	var parameters []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			parameters = append(parameters, pairs[i]+"="+url.QueryEscape(pairs[i+1]))
		}
	}
	return strings.TrimSuffix(start+strings.Join(parameters, "&"), "?")
}

// sessionCell names a session, and links to it.
func sessionCell(start, id, scope string) cell {
	c := cell{Text: id, Link: link(start, "id", id, "scope", scope)}
	if scope != "" {
		c.Aside = "in " + names.Unescaped(scope)
	}
	return c
}

// traceCell names a span's trace, and links to it if there is a template.
func traceCell(template tracelink.Template, span detect.SpanRef) cell {
	return cell{Text: fmt.Sprintf("%x", span.Trace), Link: template.For(span)}
}

// traceNote is a line that ends in a trace.
func traceNote(lead string, template tracelink.Template, span detect.SpanRef) cell {
	c := traceCell(template, span)
	c.Lead = lead
	return c
}
