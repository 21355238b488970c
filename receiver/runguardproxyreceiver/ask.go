package runguardproxyreceiver

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/provider"
)

// longestWait is for a call that only other calls' holds are in the way of.
const longestWait = 30 * time.Second

// ask posts the news and gets the gate's verdict on the request. It returns the caller's answer if the call is not to be made.
func (c *call) ask(ctx context.Context, request *provider.Request, news ptrace.Traces) (*warning, *answer) {
	q := c.question()
	if c.route.API != nil && !c.route.Free {
		c.plan(q, request)
	}
	v, err := c.awaitTurn(ctx, q, news)
	switch {
	case ctx.Err() != nil:
		return nil, &answer{http.StatusRequestTimeout, "runguard_cancelled", "The call was given up before it was made."}
	case err != nil && c.config.FailClosed:
		return nil, &answer{http.StatusServiceUnavailable, "runguard_gate_unavailable", "RunGuard's gate gave no verdict, and its proxy is set to fail closed."}
	case err != nil:
		c.miss(noVerdict)
		return nil, nil
	case v.Error != nil:
		c.hold = ""
		return nil, &answer{http.StatusForbidden, v.Error.Code, v.Error.Message}
	case v.RetryAfter > 0:
		return nil, &answer{http.StatusTooManyRequests, "runguard_budget_busy", v.Reason + " Try again."}
	}
	c.place.SameAs = cmp.Or(v.SameAs, c.place.SameAs)
	return v.Warning, nil
}

// plan has the gate hold the call's likely cost.
func (c *call) plan(q question, request *provider.Request) {
	c.hold = rand.Text()
	q.query.Set("call", c.hold)
	q.query.Set("provider", c.route.API.Provider)
	q.query.Set("model", request.Model)
	q.query.Set("server_address", c.upstream.url.Hostname())
	q.query.Set("server_port", strconv.Itoa(c.upstream.port))
	q.query.Set("input_bytes", strconv.Itoa(request.History.Bytes))
	q.query.Set("max_output_tokens", strconv.Itoa(request.MaxOutput))
}

// awaitTurn asks until the verdict is not to wait, or the wait has been too long.
func (c *call) awaitTurn(ctx context.Context, q question, news ptrace.Traces) (*verdict, error) {
	deadline := c.now().Add(longestWait)
	v, err := c.askOnce(ctx, q, news)
	for err == nil && v.RetryAfter > 0 && c.now().Before(deadline) {
		select {
		case <-time.After(time.Duration(v.RetryAfter) * time.Millisecond):
		case <-ctx.Done():
		}
		v, err = c.askOnce(ctx, q, c.withoutSpans())
	}
	return v, err
}

func (c *call) askOnce(ctx context.Context, q question, news ptrace.Traces) (*verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Gate.Timeout)
	defer cancel()
	c.awaitTold(ctx, c.place.Session)
	var v *verdict
	var err error
	waitErr := c.withRunning(ctx, func(running *proxy) { v, err = running.gate.post(ctx, q, news) })
	return v, cmp.Or(waitErr, err)
}

// withoutSpans returns a post of the caller's resource alone, from which the gate may take its scope.
func (c *call) withoutSpans() ptrace.Traces {
	post := ptrace.NewTraces()
	c.describeCaller(post.ResourceSpans().AppendEmpty().Resource())
	return post
}

// release ends the hold of a call that will have no span. The gate may have one even if its answer never came.
func (c *call) release() {
	if c.hold == "" || c.watched {
		return
	}
	post, now := c.withoutSpans(), c.now()
	newSpan(proxySpans(post.ResourceSpans().At(0)), "runguard.release", now, now).Attributes().PutStr(genai.CallIDKey, c.hold)
	c.work.Go(func() {
		// If this is lost, the hold ends by its age.
		_, _ = c.askOnce(context.Background(), c.question(), post)
	})
}
