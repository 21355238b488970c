// Package report shows sessions and trips to people, as pages and as terminal tables.
package report

import (
	"embed"
	"html/template"
	"sync"
)

//go:embed templates
var templates embed.FS

var pageFuncs = template.FuncMap{
	"text":   Printable,
	"usd":    usd,
	"count":  count,
	"plural": plural,
	"when":   when,
	"brief":  brief,
	"nanos":  fromNanos,
}

// page returns the template in templates/name, which is parsed on first use. The
// file defines "title" and "content", and may define "head". Execute "base".
func page(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New(name).Funcs(pageFuncs).ParseFS(templates, "templates/base.html", "templates/"+name))
	})
}
