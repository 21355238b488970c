package runguardproxyreceiver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/names"
)

const maxVerdictBytes = 64 << 10

// gate is a client of the runguard processor's gate.
type gate struct {
	url    string
	client *http.Client
	logger *zap.Logger
	down   atomic.Bool
	// slots are for telling of calls that have ended. They leave half of the connections to questions.
	slots chan struct{}
}

func newGate(endpoint string, client *http.Client, logger *zap.Logger) *gate {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &gate{url: strings.TrimRight(endpoint, "/") + "/v1/gate", client: client, logger: logger, slots: make(chan struct{}, idleConnections/2)}
}

// question is who asks, in the gate's terms.
type question struct {
	query  url.Values
	header http.Header
}

func (c *call) question() question {
	sessions := c.from.sessions
	if c.place.Session != "" && !slices.Contains(sessions, c.place.Session) {
		sessions = append([]string{c.place.Session}, sessions...)
	}
	baggage := make([]string, len(c.from.baggage))
	for i, m := range c.from.baggage {
		baggage[i] = m.key + "=" + url.PathEscape(m.value)
	}
	header := http.Header{"Content-Type": {"application/x-protobuf"}, "Baggage": {strings.Join(baggage, ",")}}
	if c.from.scope != "" {
		header.Set(names.ScopeHeader, c.from.scope)
	}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), c.from.parent), propagation.HeaderCarrier(header))
	return question{url.Values{"session": sessions}, header}
}

type verdict struct {
	Decision string `json:"decision"`
	// SameAs is the session that the app's own spans have named for one that the proxy made up.
	SameAs  string   `json:"same_as"`
	Warning *warning `json:"warning"`
	// RetryAfter is set, with a Reason, if the call is to wait.
	RetryAfter int    `json:"retry_after_ms"`
	Reason     string `json:"reason"`
	// Error is set if the call is refused.
	Error *struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

type warning struct {
	ID      string `json:"id"`
	Message string `json:"message"`
}

// post logs the start and the end of an outage.
func (g *gate) post(ctx context.Context, q question, spans ptrace.Traces) (*verdict, error) {
	v, err := g.exchange(ctx, q, spans)
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil && g.down.CompareAndSwap(false, true):
		g.logger.Warn("RunGuard's proxy gets no verdicts from the gate. Is gate.endpoint set in the runguard processor, and the same here?", zap.Error(err))
	case err == nil && g.down.CompareAndSwap(true, false):
		g.logger.Info("RunGuard's proxy gets verdicts from the gate again")
	}
	return v, err
}

func (g *gate) exchange(ctx context.Context, q question, spans ptrace.Traces) (*verdict, error) {
	body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(spans)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+"?"+q.query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = q.header
	// Spans that come twice count once. This has Go try again if the gate has just closed an idle connection, and is not sent.
	request.Header["Idempotency-Key"] = nil
	response, err := g.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxVerdictBytes))
	if err != nil {
		return nil, err
	}
	var v verdict
	// Something in between may answer 403 too.
	if json.Unmarshal(answer, &v) != nil || v.Decision == "" {
		return nil, fmt.Errorf("the answer, %s, is not a verdict", response.Status)
	}
	return &v, nil
}
