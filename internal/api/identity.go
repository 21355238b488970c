package api

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/query"
)

const scopeHeader = names.ScopeHeader

// identityHeaders is all that identify reads.
var identityHeaders = slices.Concat(names.SessionHeaders, []string{scopeHeader, "Baggage", "Traceparent"})

// identify returns every name that a request gives for who is asking. What cannot be read is left out.
func (g Gate) identify(r *http.Request) query.Query { return g.identifyBy(r, r.URL.Query()) }

func (g Gate) identifyBy(r *http.Request, parameters url.Values) query.Query {
	ids, attributes := parameters["session"], url.Values{}
	for _, name := range names.SessionHeaders {
		ids = append(ids, r.Header.Values(name)...)
	}
	for key, value := range g.baggage(r.Header) {
		attributes.Add(key, value)
		if g.Guard.NamesSession(key) {
			ids = append(ids, value)
		}
	}
	// The request's own context may hold the collector's span for it, whose trace is not the caller's.
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(r.Header))
	return query.Query{
		Scope:      cmp.Or(parameters.Get("scope"), r.Header.Get(scopeHeader)),
		SessionIDs: slices.DeleteFunc(ids, func(id string) bool { return id == "" }),
		Service:    attributes.Get(names.ServiceKey),
		Attributes: attributes,
		Trace:      trace.SpanContextFromContext(parent).TraceID(),
	}
}

// baggage yields the members that RunGuard reads. It parses each alone, so that a malformed or oversized one hides no other.
func (g Gate) baggage(header http.Header) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for member := range strings.SplitSeq(strings.Join(header.Values("Baggage"), ","), ",") {
			key, _, _ := strings.Cut(member, "=")
			key = strings.TrimSpace(key)
			if !g.Guard.NamesSession(key) && !g.Guard.NamesBudgetKey(key) && key != names.ServiceKey {
				continue
			}
			// Older releases of OpenTelemetry for Python write a space as +, which by the standard is a plus.
			for _, spelling := range slices.Compact([]string{member, strings.ReplaceAll(member, "+", "%20")}) {
				if parsed, err := baggage.Parse(spelling); err == nil && !yield(key, parsed.Member(key).Value()) {
					return
				}
			}
		}
	}
}
