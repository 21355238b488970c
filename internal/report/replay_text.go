package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
)

// TextOptions says how much a terminal is shown.
type TextOptions struct {
	// Width is in columns, and Top is the most rows of a table.
	Width, Top int
}

type textWriter struct {
	*bufio.Writer
	TextOptions
}

// WriteText writes the tables for a terminal.
func (r *Replay) WriteText(to io.Writer, options TextOptions) error {
	w := textWriter{bufio.NewWriter(to), options}
	w.paragraph(fmt.Sprintf("Replayed %s from %s: %s, %s, %s spent.", plural(r.SessionCount, "session"), plural(r.Files, "file"),
		plural(r.Totals.ModelCalls, "model call"), plural(r.Totals.ToolCalls, "tool call"), amount(r.Spend)))
	w.paragraph("Recorded " + r.Period() + ". " + r.Key())
	fmt.Fprintln(w)
	w.paragraph(r.Verdict())
	if len(r.Patterns) > 1 {
		w.section(r.patternTable(), int64(len(r.Patterns)))
	}
	w.section(r.trippedTable(w.Top), r.TrippedSessions)
	w.section(r.outageTable(w.Top), int64(len(r.Outages)))
	w.section(r.surgeTable(w.Top), int64(len(r.Surges)))
	w.section(r.budgetTable(), int64(len(r.Budgets)))
	w.section(r.keyTable(w.Top), r.KeyPeriods)
	sessions, _ := r.sessionTable(w.Top)
	w.section(sessions, r.SessionCount)
	all := r.spendSummary("")
	services, _ := r.serviceTable(all, w.Top)
	// One service without suggestions would only repeat the first line.
	if len(all.Services) > 1 || len(services.Rows) == 1 && services.Rows[0].Notes != nil {
		w.section(services, int64(len(all.Services)))
	}
	if t := r.tuning(); t != nil {
		fmt.Fprintln(w, "\nBudgets that stop sessions without a loop")
		for _, finding := range t.Findings {
			w.item(finding)
		}
		writeWrapped(w, indent, indent, t.Fix, w.Width)
		fmt.Fprintln(w, indent+indent+strings.ReplaceAll(t.Config, "\n", "\n"+indent+indent))
	}
	if len(r.Gaps) > 0 {
		fmt.Fprintln(w, "\nWhat could not be seen")
	}
	for _, a := range r.advice() {
		w.item(a.What + " " + a.Fix)
	}
	return cmp.Or(r.Err(), w.Flush())
}

func (w textWriter) paragraph(text string) { writeWrapped(w, "", "", Printable(text), w.Width) }

func (w textWriter) item(text string) {
	writeWrapped(w, indent+"- ", indent+indent, Printable(text), w.Width)
}

func (w textWriter) section(t *table, total int64) {
	if len(t.Rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", Printable(t.Title))
	t.write(w, w.Width)
	if more := total - int64(len(t.Rows)); more > 0 {
		fmt.Fprintf(w, "%s… and %s more. See --top, --html or --format json.\n", indent, count(more))
	}
}
