//go:generate go tool -modfile=../../internal/tools/go.mod mdatagen metadata.yaml

// Package runguardprocessor catches runaway AI agents in the GenAI spans that
// pass through a traces pipeline, and reports them as spans, metrics and logs.
package runguardprocessor
