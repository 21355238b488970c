package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATripComesWithItsOverride(t *testing.T) {
	const override = "overrides:\n  - services: [shop]\n    detectors: {tool_storm: {tools: {search: {repeats: 8}}}}\n"
	r := newRig(t)
	r.play(storm("s"))
	r.admin.Guard.Remember(r.trips)
	for _, route := range []string{"/v1/sessions/s", "/v1/trips"} {
		trip := r.get(route).body["trips"].([]any)[0].(map[string]any)
		assert.Equal(t, override, trip["override"], route)
	}
	for _, page := range []string{"/session?id=s", "/trips"} {
		assert.Contains(t, r.get(page).text, override+"</code>", page)
	}
}
