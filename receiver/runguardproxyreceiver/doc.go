//go:generate go tool -modfile=../../internal/tools/go.mod mdatagen metadata.yaml

// Package runguardproxyreceiver passes programs' calls on to their model providers. It asks
// RunGuard's gate before each, and makes a span of each.
package runguardproxyreceiver
