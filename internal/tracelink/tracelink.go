// Package tracelink makes the address of a trace in the user's own tracing tool.
package tracelink

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/otel-runguard/runguard/internal/detect"
)

// Template is an address with {trace_id} in it, and perhaps {span_id}. The empty one links nothing.
type Template string

// For returns the address of a span. It is empty without a template or a trace.
func (t Template) For(span detect.SpanRef) string {
	if t == "" || span.Trace == (detect.TraceID{}) {
		return ""
	}
	address := strings.ReplaceAll(string(t), "{trace_id}", fmt.Sprintf("%x", span.Trace))
	return strings.ReplaceAll(address, "{span_id}", fmt.Sprintf("%016x", span.Span))
}

// Check refuses what would not be a link to a trace.
func (t Template) Check() error {
	if t == "" {
		return nil
	}
	address, err := url.Parse(t.For(detect.SpanRef{Trace: detect.TraceID{1}}))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || !strings.Contains(string(t), "{trace_id}") {
		return errors.New("must be an http or https address with {trace_id} in it, such as https://jaeger.example.com/trace/{trace_id}")
	}
	if address.User != nil {
		return errors.New("must not hold a user or password, since every reader of a page would see it")
	}
	return nil
}
