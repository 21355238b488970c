package runguardproxyreceiver

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// tell gives the call's spans to the gate and then to the pipeline, in the background. The engine counts the copy that comes first.
func (c *call) tell() {
	told := c.beginTelling(c.place.Session)
	c.work.Go(func() {
		defer told()
		ctx, cancel := context.WithTimeout(context.Background(), longestReload)
		defer cancel()
		c.survive(func() {
			err := c.withRunning(ctx, func(running *proxy) {
				spans := c.tellGate(running)
				told()
				c.export(running, spans)
			})
			if err != nil {
				c.logger.Warn("RunGuard's proxy did not start again after a reload, so a call's span goes only to the gate")
				c.tellGate(c.proxy)
			}
		})
	})
}

// tellGate returns the spans without their content. The pipeline's copy is still charged if the gate's is lost.
func (c *call) tellGate(p *proxy) ptrace.Traces {
	ctx, cancel := context.WithTimeout(context.Background(), p.config.Gate.Timeout)
	defer cancel()
	select {
	case p.gate.slots <- struct{}{}:
		defer func() { <-p.gate.slots }()
	case <-ctx.Done():
	}
	spans, call := c.spans()
	c.putContent(call.Attributes())
	_, _ = p.gate.post(ctx, c.question(), spans)
	removeContent(call.Attributes())
	return spans
}

func (c *call) export(p *proxy, spans ptrace.Traces) {
	count := spans.SpanCount()
	ctx := p.report.StartTracesOp(client.NewContext(context.Background(), c.from.client))
	err := p.next.ConsumeTraces(ctx, spans)
	p.report.EndTracesOp(ctx, "http", count, err)
}

// beginTelling makes the session's questions wait until told is called, so that none overtakes the call before it.
func (l *lasting) beginTelling(session string) (told func()) {
	done := make(chan struct{})
	l.telling.Store(session, done)
	return sync.OnceFunc(func() {
		l.telling.CompareAndDelete(session, done)
		close(done)
	})
}

func (l *lasting) awaitTold(ctx context.Context, session string) {
	if done, ok := l.telling.Load(session); ok {
		select {
		case <-done.(chan struct{}):
		case <-ctx.Done():
		}
	}
}
