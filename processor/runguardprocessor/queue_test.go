package runguardprocessor

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// backend takes ordinary batches, and treats batches of trips as its trouble says until it recovers.
type backend struct {
	consumertest.TracesSink
	trouble   func(context.Context, ptrace.Traces) error
	recovered atomic.Bool
}

func (b *backend) ConsumeTraces(ctx context.Context, batch ptrace.Traces) error {
	if len(tripSpansIn([]ptrace.Traces{batch})) == 0 {
		return nil
	}
	if b.trouble != nil && !b.recovered.Load() {
		return b.trouble(ctx, batch)
	}
	return errors.Join(ctx.Err(), b.TracesSink.ConsumeTraces(ctx, batch))
}

func (*backend) Capabilities() consumer.Capabilities { return consumer.Capabilities{MutatesData: true} }

func (b *backend) distinctTrips() int {
	ids := map[pcommon.SpanID]bool{}
	for _, trip := range tripSpansIn(b.AllTraces()) {
		ids[trip.SpanID()] = true
	}
	return len(ids)
}

func fails(_ context.Context, batch ptrace.Traces) error {
	batch.ResourceSpans().RemoveIf(func(ptrace.ResourceSpans) bool { return true })
	return errors.New("unavailable")
}

func hangs(ctx context.Context, _ ptrace.Traces) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestEveryTripIsDeliveredOnceTheConsumerRecovers(t *testing.T) {
	for name, trouble := range map[string]func(context.Context, ptrace.Traces) error{"fails": fails, "hangs": hangs} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, next := newRig(t, nil), &backend{trouble: trouble}
				p, began := r.pipeline(next), time.Now()
				r.send(p, costlyCalls("shop", 0, 250), costlyCalls("shop", 250, 250))
				assert.Equal(t, began, time.Now(), "spans do not wait for trips")
				time.Sleep(5 * time.Minute)
				require.Zero(t, next.SpanCount())
				next.recovered.Store(true)
				time.Sleep(attemptTimeout + slowestRetry)
				assert.Equal(t, 500, next.distinctTrips())
				assert.Equal(t, 500, next.SpanCount())
				assert.Zero(t, r.counter("trips_dropped", "")[""])
			})
		})
	}
}

func TestAFullQueueDropsTheOldestTripsAndCountsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, next := newRig(t, nil), &backend{trouble: fails}
		p := r.pipeline(next)
		r.send(p, costlyCalls("shop", 0, 1))
		synctest.Wait() // That trip is now being tried, and takes no room.
		r.send(p, costlyCalls("old", 1, 7), costlyCalls("shop", 8, maxQueuedTrips))
		next.recovered.Store(true)
		r.stop(p)
		assert.Equal(t, maxQueuedTrips+1, next.distinctTrips())
		assert.Equal(t, int64(7), r.counter("trips_dropped", "")[""])
		assert.Equal(t, int64(7), r.counter("limit_hits", "limit")["trip_queue"])
		assert.Equal(t, int64(7), r.counter("trips", "service")["old"], "a dropped trip still alerts")
	})
}

func TestATripRefusedForGoodIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int64
		r := newRig(t, nil)
		r.send(r.pipeline(&backend{trouble: func(context.Context, ptrace.Traces) error {
			attempts.Add(1)
			return consumererror.NewPermanent(errors.New("bad request"))
		}}), costlyCalls("shop", 0, 1))
		time.Sleep(time.Minute)
		assert.Equal(t, int64(1), attempts.Load())
		assert.Equal(t, int64(1), r.counter("trips_dropped", "")[""])
	})
}

func TestATripKeepsItsRequestsMetadataButNotItsCancellation(t *testing.T) {
	r, next := newRig(t, nil), new(backend)
	p := r.pipeline(next)
	for i, tenant := range []string{"red", "blue"} {
		ctx, cancel := context.WithCancel(client.NewContext(t.Context(), client.Info{
			Metadata: client.NewMetadata(map[string][]string{"tenant": {tenant}}),
		}))
		cancel()
		require.NoError(t, p.ConsumeTraces(ctx, costlyCalls(tenant, i, 1)))
	}
	r.stop(p)
	require.Len(t, next.Contexts(), 2)
	assert.Equal(t, []string{"red"}, client.FromContext(next.Contexts()[0]).Metadata.Get("tenant"))
	assert.Equal(t, []string{"blue"}, client.FromContext(next.Contexts()[1]).Metadata.Get("tenant"))
}

func TestShutdownGivesUpOnAConsumerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		p, began := r.pipeline(&backend{trouble: hangs}), time.Now()
		r.send(p, costlyCalls("shop", 0, 300))
		r.stop(p)
		assert.Equal(t, stopTimeout, time.Since(began))
		assert.Equal(t, int64(300), r.counter("trips_dropped", "")[""])
	})
}
