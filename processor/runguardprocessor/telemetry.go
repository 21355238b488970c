package runguardprocessor

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"unicode"

	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/processor/runguardprocessor/internal/metadata"
)

const (
	maxServiceLabels = 500
	otherLabel       = "_other"
)

// telemetry is the component's own metrics, with capped labels. It implements guard.Meter.
type telemetry struct {
	metrics *metadata.TelemetryBuilder
	// Trips have their own allowance, so that a flood of healthy services cannot take the name off an alert.
	services, trippedServices labelCap[string]
	models                    labelCap[[2]string]
	// attributes is metrics.attributes.
	attributes      []string
	attributeValues [guard.MaxMetricLabels]labelCap[string]
	attributeSets   labelCap[guard.UsageKey]
	// options caches a measurement option for each set of labels, and usage
	// those for a model's calls. The caps bound both.
	options, usage sync.Map
}

func newTelemetry(set processor.Settings) (*telemetry, error) {
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	t := &telemetry{metrics: metrics}
	// A counter has no series until it is added to, and increase() would miss its first event.
	t.tripsDropped(0)
	return t, nil
}

func (t *telemetry) watch(g *guard.Guard) error {
	budgets := t.metrics.RegisterProcessorRunguardBudgetKeysCallback(func(_ context.Context, observer metric.Int64Observer) error {
		for name, levels := range g.CountKeys() {
			for level, count := range levels {
				observer.Observe(count, metric.WithAttributes(attribute.String("budget", name), attribute.String("level", string(level))))
			}
		}
		return nil
	})
	services := t.metrics.RegisterProcessorRunguardServicesCallback(func(_ context.Context, observer metric.Int64Observer) error {
		for _, service := range g.Services() {
			observer.Observe(1, metric.WithAttributes(labelOf("service", t.service(service.Name)), labelOf("protection", string(service.Protection))))
		}
		return nil
	})
	surges := t.metrics.RegisterProcessorRunguardSurgesCallback(func(_ context.Context, observer metric.Int64Observer) error {
		for service, surge := range g.Surges() {
			observer.Observe(1, metric.WithAttributes(labelOf("service", t.trippedService(service)), labelOf("pattern", string(surge.Pattern))))
		}
		return nil
	})
	sessions := t.metrics.RegisterProcessorRunguardSessionsCallback(func(_ context.Context, observer metric.Int64Observer) error {
		for state, count := range g.CountSessions() {
			observer.Observe(count, metric.WithAttributes(attribute.String("breaker_state", string(state))))
		}
		return nil
	})
	return errors.Join(budgets, services, surges, sessions)
}

func (t *telemetry) shutdown() { t.metrics.Shutdown() }

// labelCap admits the first values that it is asked about.
type labelCap[K comparable] struct {
	mu       sync.Mutex
	admitted map[K]struct{}
}

func (c *labelCap[K]) admits(value K, most int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.admitted[value]; known || len(c.admitted) >= most {
		return known
	}
	if c.admitted == nil {
		c.admitted = map[K]struct{}{}
	}
	c.admitted[value] = struct{}{}
	return true
}

func (t *telemetry) label(value string, admitted bool) string {
	if admitted {
		return value
	}
	t.LimitHit("metric_labels", 1)
	return otherLabel
}

func (t *telemetry) service(name string) string {
	return t.label(name, t.services.admits(name, maxServiceLabels))
}

func (t *telemetry) trippedService(name string) string {
	return t.label(name, t.trippedServices.admits(name, maxServiceLabels))
}

// labels takes up to four pairs of name and value.
func (t *telemetry) labels(pairs ...string) []metric.AddOption {
	var key [8]string
	copy(key[:], pairs)
	if options, ok := t.options.Load(key); ok {
		return options.([]metric.AddOption)
	}
	var attributes []attribute.KeyValue
	for i := 0; i < len(pairs); i += 2 {
		attributes = append(attributes, labelOf(pairs[i], pairs[i+1]))
	}
	options := []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attributes...))}
	t.options.Store(key, options)
	return options
}

// printable keeps a span's text from steering a terminal or breaking a line of an alert.
func printable(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return unicode.ReplacementChar
}

func (t *telemetry) add(counter metric.Int64Counter, n int64, pairs ...string) {
	counter.Add(context.Background(), n, t.labels(pairs...)...)
}

func (t *telemetry) Spans(kind string, n int64) {
	t.add(t.metrics.ProcessorRunguardSpans, n, "kind", kind)
}

func (t *telemetry) Blind(service, missing string, fixable bool, n int64) {
	t.add(t.metrics.ProcessorRunguardBlindSpans, n, "service", t.service(service), "missing", missing, "fixable", strconv.FormatBool(fixable))
}

func (t *telemetry) Unjudged(service string, cost pricing.Nanos) {
	t.metrics.ProcessorRunguardUnjudgedUsd.Add(context.Background(), cost.USD(), t.labels("service", t.service(service))...)
}

func (t *telemetry) SpentAfterOpening(service string, cost pricing.Nanos) {
	t.metrics.ProcessorRunguardUnstoppedUsd.Add(context.Background(), cost.USD(), t.labels("service", t.trippedService(service))...)
}

func (t *telemetry) LimitHit(limit string, n int64) {
	t.add(t.metrics.ProcessorRunguardLimitHits, n, "limit", limit)
}

func (t *telemetry) tripped(trip *guard.Trip) {
	service := t.trippedService(trip.Service)
	t.add(t.metrics.ProcessorRunguardTrips, 1,
		"detector", string(trip.Detector), "pattern", trip.Pattern, "action", string(trip.Action), "service", service)
}

func (t *telemetry) warningEnded(detector detect.Detector, service string, blocked bool) {
	outcome := "recovered"
	if blocked {
		outcome = "blocked"
	}
	service = t.trippedService(service)
	t.add(t.metrics.ProcessorRunguardWarningsEnded, 1, "detector", string(detector), "outcome", outcome, "service", service)
}

func (t *telemetry) tripsDropped(n int) { t.add(t.metrics.ProcessorRunguardTripsDropped, int64(n)) }

func (t *telemetry) gateAnswered(decision query.Decision) {
	t.add(t.metrics.ProcessorRunguardGateRequests, 1, "decision", string(decision))
}

// stateFailed takes the config key of the store: storage or shared_state.
func (t *telemetry) stateFailed(store string) {
	t.add(t.metrics.ProcessorRunguardStateErrors, 1, "store", store)
}
