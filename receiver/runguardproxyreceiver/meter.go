package runguardproxyreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otel-runguard/runguard/receiver/runguardproxyreceiver/internal/metadata"
)

type outcome string

const (
	passed       outcome = "passed"
	refused      outcome = "refused"
	leftToClient outcome = "left_to_client"
)

// gap is why a call is unguarded. Empty is none.
type gap string

const (
	noVerdict     gap = "gate"
	unknownPath   gap = "path"
	webSocket     gap = "websocket"
	unreadRequest gap = "request"
	unreadReply   gap = "reply"
	tooLarge      gap = "size"
	buffersFull   gap = "buffers"
	panicked      gap = "panic"
)

type meter struct{ builder *metadata.TelemetryBuilder }

// newMeter starts every series at zero, so that an alert on its rise sees the first call.
func newMeter(settings component.TelemetrySettings) (*meter, error) {
	builder, err := metadata.NewTelemetryBuilder(settings)
	if err != nil {
		return nil, err
	}
	m := &meter{builder}
	for _, o := range []outcome{passed, refused, leftToClient} {
		m.addCalls(o, 0)
	}
	for _, g := range []gap{noVerdict, unknownPath, webSocket, unreadRequest, unreadReply, tooLarge, buffersFull, panicked} {
		m.addUnguarded(g, 0)
	}
	return m, nil
}

func (m *meter) addCalls(o outcome, calls int64) {
	m.builder.ReceiverRunguardProxyCalls.Add(context.Background(), calls, metric.WithAttributes(attribute.String("outcome", string(o))))
}

func (m *meter) addUnguarded(reason gap, calls int64) {
	m.builder.ReceiverRunguardProxyUnguardedCalls.Add(context.Background(), calls, metric.WithAttributes(attribute.String("reason", string(reason))))
}
