package runguardproxyreceiver

import (
	"cmp"
	"context"
	"net/http"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/provider"
)

// ask posts the news and gets the gate's verdict on the request. It returns the caller's answer if the call is not to be made.
func (c *call) ask(ctx context.Context, _ *provider.Request, news ptrace.Traces) (*warning, *answer) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Gate.Timeout)
	defer cancel()
	c.gate.awaitTold(ctx, c.place.Session)
	v, err := c.gate.post(ctx, c.question(), news)
	switch {
	case err != nil && c.config.FailClosed:
		return nil, &answer{http.StatusServiceUnavailable, "runguard_gate_unavailable", "RunGuard's gate gave no verdict, and its proxy is set to fail closed."}
	case err != nil:
		c.miss(noVerdict)
		return nil, nil
	case v.Error != nil:
		return nil, &answer{http.StatusForbidden, v.Error.Code, v.Error.Message}
	}
	c.place.SameAs = cmp.Or(v.SameAs, c.place.SameAs)
	return v.Warning, nil
}
