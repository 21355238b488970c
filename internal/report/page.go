// Package report shows sessions and trips to people, as pages and as terminal tables.
package report

import (
	"embed"
	"html/template"
	"sync"

	"github.com/otel-runguard/runguard/internal/pricing"
)

//go:embed templates
var templates embed.FS

var pageFuncs = template.FuncMap{
	"text":   Printable,
	"usd":    usd,
	"count":  count,
	"plural": plural,
	"when":   when,
	"share":  share[pricing.Nanos],
	"styles": styles,
}

func styles() (template.CSS, error) {
	text, err := templates.ReadFile("templates/page.css")
	return template.CSS(text), err
}

// figure is one of the large numbers at the top of a page.
type figure struct{ Name, Value, Link string }

func figureOf(name, value string) figure { return figure{Name: name, Value: value} }

// countOf is a figure that leads to the rows that it counts.
func countOf(name string, n int64, rows string) figure {
	if n == 0 {
		rows = ""
	}
	return figure{name, count(n), rows}
}

// page returns the template in templates/name, which is parsed on first use. The
// file defines "title", "head" and "content". Execute "base".
func page(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New(name).Funcs(pageFuncs).ParseFS(templates, "templates/base.html", "templates/"+name))
	})
}
