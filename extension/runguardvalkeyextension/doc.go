//go:generate go tool -modfile=../../internal/tools/go.mod mdatagen metadata.yaml

// Package runguardvalkeyextension lets the RunGuard processors of several
// collectors share sessions and tool health through Valkey or Redis.
package runguardvalkeyextension
