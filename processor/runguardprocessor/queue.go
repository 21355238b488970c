package runguardprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/guard"
)

const (
	maxQueuedTrips   = 10_000
	maxTripsPerBatch = 100
	attemptTimeout   = 30 * time.Second
	firstRetry       = 100 * time.Millisecond
	slowestRetry     = 10 * time.Second
)

type queuedTrip struct {
	trip  *guard.Trip
	route *route
}

// tripQueue sends trips to one pipeline's next consumer, at least once, off the span path.
type tripQueue struct {
	next      consumer.Traces
	telemetry *telemetry
	logger    *zap.Logger
	waiting   chan queuedTrip
	resources tripResources
	// closing asks the sender to finish what is queued, and abandon to give up.
	closing chan struct{}
	abandon context.CancelFunc
	done    chan struct{}
	// adding makes room and fills it as one step.
	adding sync.Mutex
}

func startTripQueue(next consumer.Traces, telemetry *telemetry, logger *zap.Logger) *tripQueue {
	ctx, abandon := context.WithCancel(context.Background())
	q := &tripQueue{
		next: next, telemetry: telemetry, logger: logger, abandon: abandon, resources: tripResources{},
		waiting: make(chan queuedTrip, maxQueuedTrips), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go q.run(ctx)
	return q
}

// add pushes out the oldest trip if the queue is full.
func (q *tripQueue) add(trip queuedTrip) {
	q.adding.Lock()
	defer q.adding.Unlock()
	if len(q.waiting) == cap(q.waiting) {
		select {
		case <-q.waiting:
			q.telemetry.tripsDropped(1)
			q.telemetry.LimitHit("trip_queue", 1)
		default:
		}
	}
	q.waiting <- trip
}

func (q *tripQueue) run(ctx context.Context) {
	defer close(q.done)
	var batch []queuedTrip
	for {
		var trip queuedTrip
		select {
		case trip = <-q.waiting:
		default:
			q.send(ctx, batch)
			batch = batch[:0]
			select {
			case trip = <-q.waiting:
			case <-q.closing:
				if len(q.waiting) == 0 {
					return
				}
				continue
			}
		}
		// One batch carries one request's client metadata.
		if len(batch) == maxTripsPerBatch || len(batch) > 0 && batch[0].route != trip.route {
			q.send(ctx, batch)
			batch = batch[:0]
		}
		batch = append(batch, trip)
	}
}

// send tries until the batch is accepted, refused for good, or abandoned.
func (q *tripQueue) send(ctx context.Context, batch []queuedTrip) {
	if len(batch) == 0 {
		return
	}
	defer clear(batch)
	err, closing := ctx.Err(), q.closing
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, slowestRetry) {
		if err = q.attempt(ctx, batch); err == nil {
			return
		}
		if consumererror.IsPermanent(err) {
			break
		}
		select {
		case <-time.After(wait):
		case <-closing:
			closing, wait = nil, firstRetry // There are only seconds left.
		case <-ctx.Done():
		}
	}
	q.telemetry.tripsDropped(len(batch))
	q.logger.Error("Dropped trip spans", zap.Int("trips", len(batch)), zap.Error(err))
}

// attempt builds the spans anew, because a consumer owns what it is given even when it fails.
func (q *tripQueue) attempt(ctx context.Context, batch []queuedTrip) error {
	ctx, cancel := context.WithTimeout(client.NewContext(ctx, batch[0].route.client), attemptTimeout)
	defer cancel()
	return q.next.ConsumeTraces(ctx, tripSpans(batch, q.resources))
}

// stop delivers what it can within stopTimeout. Nothing may be added after it is called.
func (q *tripQueue) stop() {
	close(q.closing)
	deadline := time.AfterFunc(stopTimeout, q.abandon)
	defer deadline.Stop()
	defer q.abandon()
	select {
	case <-q.done:
	case <-time.After(2 * stopTimeout):
		q.logger.Error("The next consumer ignores cancellation, so trip spans may be lost", zap.Int("trips", len(q.waiting)))
	}
}
