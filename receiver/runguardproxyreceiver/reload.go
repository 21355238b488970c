package runguardproxyreceiver

import (
	"bytes"
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/hooks"
)

// longestReload is how long a call that has ended waits for the next proxy, which the new config may not have.
const longestReload = 5 * time.Minute

// handedOver has, by the receiver's id, the *lasting of a proxy that a reload has stopped, until the next one starts.
var handedOver sync.Map

// lasting is the part of a proxy that outlives a reload.
type lasting struct {
	now           func() time.Time
	conversations *hooks.Reader
	buffers       *buffers
	calls         underWay
	// telling has, by session, a channel that closes once the gate knows of its latest call.
	telling sync.Map
	// open ends with hangUp, and with it all that is still open, WebSockets too.
	open   context.Context
	hangUp context.CancelFunc

	mutex sync.Mutex
	// running is nil until started closes.
	running *proxy
	started chan struct{}
}

func newLasting() *lasting {
	l := &lasting{now: time.Now, buffers: newBuffers(), started: make(chan struct{})}
	l.conversations = hooks.NewReader(func() time.Time { return l.now() })
	l.open, l.hangUp = context.WithCancel(context.Background())
	return l
}

// calledByReload looks at its callers, as the Collector makes the very same call for a reload and a shutdown.
// To wait in both would keep the other receivers shut through a reload, and to wait in neither would cut streams at exit.
// SIGHUP does not tell them apart: a config provider reloads without it, and after one that leaves this receiver running,
// as a partial reload does, the next shutdown would pass for a reload.
// Should the name change, a reload waits as a shutdown does, and test/proxy fails.
func calledByReload() bool {
	return bytes.Contains(debug.Stack(), []byte("otelcol.(*Collector).reloadConfiguration("))
}

// takeOver makes p the running proxy, also for the calls that began before a reload.
func (p *proxy) takeOver() {
	if left, ok := handedOver.LoadAndDelete(p.id); ok {
		p.lasting = left.(*lasting)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.running = p
	close(p.started)
}

// handOver returns once no call uses p's gate or pipeline, which the Collector stops next.
func (p *proxy) handOver() {
	p.mutex.Lock()
	p.running, p.started = nil, make(chan struct{})
	p.mutex.Unlock()
	p.users.Wait()
	// An open stream must not keep the old pipeline in memory.
	p.next = nil
	handedOver.Store(p.id, p.lasting)
}

// withRunning gives work a proxy whose gate and pipeline run until it is done. In a reload it waits for one, until ctx ends.
func (l *lasting) withRunning(ctx context.Context, work func(running *proxy)) error {
	for {
		l.mutex.Lock()
		running, started := l.running, l.started
		if running != nil {
			running.users.Add(1)
			l.mutex.Unlock()
			defer running.users.Done()
			work(running)
			return nil
		}
		l.mutex.Unlock()
		select {
		case <-started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
