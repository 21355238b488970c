// Package integration tests RunGuard with real servers and a real browser.
// The tests have the build tag integration, and `make test-integration` runs them.
package integration
