package runguardproxyreceiver

import (
	"context"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// tell gives the call's spans to the gate and then to the pipeline, in the background. The engine counts the copy that comes first.
func (c *call) tell() {
	told := c.gate.beginTelling(c.place.Session)
	c.work.Go(func() {
		defer told()
		c.survive(func() {
			spans := c.tellGate()
			told()
			c.export(spans)
		})
	})
}

// tellGate returns the spans without their content. The pipeline's copy is still charged if the gate's is lost.
func (c *call) tellGate() ptrace.Traces {
	ctx, cancel := context.WithTimeout(context.Background(), c.config.Gate.Timeout)
	defer cancel()
	select {
	case c.gate.tellers <- struct{}{}:
		defer func() { <-c.gate.tellers }()
	case <-ctx.Done():
	}
	spans, call := c.spans()
	c.putContent(call.Attributes())
	_, _ = c.gate.post(ctx, c.question(), spans)
	removeContent(call.Attributes())
	return spans
}

func (c *call) export(spans ptrace.Traces) {
	count := spans.SpanCount()
	ctx := c.report.StartTracesOp(client.NewContext(context.Background(), c.from.client))
	err := c.next.ConsumeTraces(ctx, spans)
	c.report.EndTracesOp(ctx, "http", count, err)
}
