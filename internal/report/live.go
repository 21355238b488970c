package report

import (
	"html/template"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

// Live is what every page of the admin listener says about the collector.
type Live struct {
	Now, Started time.Time
	// Durable is set if state outlasts a restart.
	Durable bool
	// ForgotAt is when spend or an order was last dropped for lack of room, or zero.
	ForgotAt time.Time
	Services []blindspot.Service
	Policies *policy.Set
	TraceURL tracelink.Template
}

// liveView is the data of a live page's template.
type liveView struct {
	Live
	// Tab is the page's place in the navigation.
	Tab, Title, Heading, Search string
	Notices                     []cell
	Figures                     []figure
	Tables                      []*table
	// Own is what only this page's template knows.
	Own any
}

// recentStart is for how long a start without state is a notice, and not just a footnote.
const recentStart = time.Hour

// GuessKey explains the mark on amounts.
func (*liveView) GuessKey() string { return guessKey }

// JustStarted reports whether the pages should open with what a restart has lost.
func (v *liveView) JustStarted() bool { return !v.Durable && v.Now.Sub(v.Started) < recentStart }

// livePage returns the page whose file defines "own", which goes above the tables.
func livePage(name string) func(io.Writer, *liveView) error {
	parsed := sync.OnceValue(func() *template.Template {
		return template.Must(page("live.html")().ParseFS(templates, "templates/"+name))
	})
	return func(w io.Writer, view *liveView) error { return parsed().ExecuteTemplate(w, "base", view) }
}

// ServeLiveScript serves the script that refreshes the pages and works their buttons.
func ServeLiveScript(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, templates, "templates/live.js")
}

func liveSessionCell(id, scope string) cell { return sessionCell("session?", id, scope) }

func serviceCell(service string) cell {
	if service == "" {
		return cell{Aside: "no spans yet"}
	}
	return cell{Text: service, Link: link("./?", "service", service)}
}

func timeCell(t time.Time) cell {
	if t.IsZero() {
		return cell{Aside: "never"}
	}
	return plain(when(t))
}

func (l Live) moment(t time.Time) string {
	return when(t) + " UTC (in " + brief(t.Sub(l.Now).Round(time.Second)) + ")"
}

// Paging is a page's place in a longer list.
type Paging struct {
	// Before counts the items on earlier pages, and Total those on all.
	Before, Total int64
	// Next is the cursor of the next page, if there is one.
	Next string
}

// List is one page of items.
type List[T any] struct {
	Paging
	Items []T
}

// option is one of a menu's.
type option struct {
	Value, Text string
	Chosen      bool
}

// excerpt says that a table holds only the first few of the list, and where all are if a page has them.
func (p Paging) excerpt(t *table, whole string) *table {
	if shown := int64(len(t.Rows)); shown < p.Total {
		t.Foot = "Showing " + count(shown) + " of " + count(p.Total) + "."
		if whole != "" {
			t.Links = append(t.Links, cell{Text: "List them all", Link: whole})
		}
	}
	return t
}

// finish says which part of the list a table holds. address returns the link to a cursor's page.
func (p Paging) finish(t *table, address func(cursor string) string) {
	if shown := int64(len(t.Rows)); shown > 0 && shown < p.Total {
		t.Foot = "Showing " + count(p.Before+1) + " to " + count(p.Before+shown) + " of " + count(p.Total) + "."
	}
	if p.Before > 0 {
		t.Links = append(t.Links, cell{Text: "First page", Link: address("")})
	}
	if p.Next != "" {
		t.Links = append(t.Links, cell{Text: "Next page", Link: address(p.Next)})
	}
}
