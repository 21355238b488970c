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
			spans, call := c.spans()
			c.putContent(call.Attributes())
			// The pipeline's copy is still charged if this one is lost.
			_, _ = c.gate.post(context.Background(), c.question(), spans)
			told()
			removeContent(call.Attributes())
			c.export(spans)
		})
	})
}

func (c *call) export(spans ptrace.Traces) {
	count := spans.SpanCount()
	ctx := c.report.StartTracesOp(client.NewContext(context.Background(), c.from.client))
	err := c.next.ConsumeTraces(ctx, spans)
	c.report.EndTracesOp(ctx, "http", count, err)
}
