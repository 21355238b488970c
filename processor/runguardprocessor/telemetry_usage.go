package runguardprocessor

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// maxModelLabels counts pairs of service and model.
	maxModelLabels = 1000
	// maxAttributeValues is for each of metrics.attributes, and maxAttributeSets for them all with a service and model.
	maxAttributeValues, maxAttributeSets = 100, 1000
)

// MetricsConfig is the metrics section.
type MetricsConfig struct {
	// Attributes names span or resource attributes that become labels of the cost and the tokens.
	Attributes []string `mapstructure:"attributes"`

	// Keeps other packages from writing unkeyed literals, which a new field would break.
	_ struct{}
}

var labelName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

func (c *MetricsConfig) check() error {
	if len(c.Attributes) > guard.MaxMetricLabels {
		return fmt.Errorf("metrics.attributes must be at most %d attribute names", guard.MaxMetricLabels)
	}
	taken := []string{"service", "model", "source", "type", "job", "instance"}
	for _, name := range c.Attributes {
		// That is how Prometheus spells it.
		label := strings.NewReplacer(".", "_", "-", "_").Replace(name)
		if !labelName.MatchString(name) {
			return fmt.Errorf("metrics.attributes must start with a letter and have only letters, digits and _.-, not %q", name)
		}
		if slices.Contains(taken, label) {
			return fmt.Errorf("metrics.attributes names %q, but the label %s is taken", name, label)
		}
		taken = append(taken, label)
	}
	return nil
}

type usageLabels struct{ cost, input, output, cached []metric.AddOption }

// capped replaces the values that there is no room for.
func (t *telemetry) capped(key guard.UsageKey) guard.UsageKey {
	key.Service = t.service(key.Service)
	key.Model = t.label(key.Model, t.models.admits([2]string{key.Service, key.Model}, maxModelLabels))
	if key.Labels == (guard.MetricLabels{}) {
		return key
	}
	for i, value := range key.Labels[:len(t.attributes)] {
		key.Labels[i] = t.label(value, value == "" || t.attributeValues[i].admits(value, maxAttributeValues))
	}
	fits := t.attributeSets.admits(guard.UsageKey{Service: key.Service, Model: key.Model, Labels: key.Labels}, maxAttributeSets)
	for i := range t.attributes {
		key.Labels[i] = t.label(key.Labels[i], fits)
	}
	return key
}

func (t *telemetry) usageLabels(key guard.UsageKey) *usageLabels {
	if labels, ok := t.usage.Load(key); ok {
		return labels.(*usageLabels)
	}
	key = t.capped(key)
	if labels, ok := t.usage.Load(key); ok {
		return labels.(*usageLabels)
	}
	common := []attribute.KeyValue{labelOf("service", key.Service), labelOf("model", key.Model)}
	for i, name := range t.attributes {
		if key.Labels[i] != "" {
			common = append(common, labelOf(name, key.Labels[i]))
		}
	}
	with := func(more ...attribute.KeyValue) []metric.AddOption {
		return []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(slices.Concat(common, more)...))}
	}
	labels := &usageLabels{
		cost: with(labelOf("source", key.Source.String())), input: with(labelOf("type", "input")), output: with(labelOf("type", "output")), cached: with(),
	}
	t.usage.Store(key, labels)
	return labels
}

func labelOf(name, value string) attribute.KeyValue {
	return attribute.String(name, strings.Map(printable, value))
}

func (t *telemetry) Usage(key guard.UsageKey, used pricing.Totals) {
	ctx, labels := context.Background(), t.usageLabels(key)
	t.metrics.ProcessorRunguardCostUsd.Add(ctx, used.Cost.USD(), labels.cost...)
	t.metrics.ProcessorRunguardTokens.Add(ctx, used.InputTokens, labels.input...)
	t.metrics.ProcessorRunguardTokens.Add(ctx, used.OutputTokens, labels.output...)
	if used.CachedTokens > 0 {
		t.metrics.ProcessorRunguardCachedTokens.Add(ctx, used.CachedTokens, labels.cached...)
	}
}
