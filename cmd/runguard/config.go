package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	"go.yaml.in/yaml/v3"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/settings"
)

const processorType = "runguard"

// collectorOnlyKeys are the processor's keys that mean nothing outside a collector.
var collectorOnlyKeys = []string{"gate", "admin", "admin_token", "admin_behind_proxy", "storage", "shared_state", "metrics", "annotate"}

var providers = map[string]confmap.ProviderFactory{
	"file": fileprovider.NewFactory(), "env": envprovider.NewFactory(), "yaml": yamlprovider.NewFactory(),
}

// loadConfig reads a processor's settings as the Collector would. References are
// expanded only in the part that is used, so the rest may name secrets that are not here.
func loadConfig(ctx context.Context, locations []string, id string, warn func(string)) (*guard.Config, error) {
	config := replay.DefaultConfig()
	if len(locations) == 0 {
		return &config, nil
	}
	whole := confmap.New()
	for _, location := range locations {
		if err := mergeFrom(ctx, whole, location); err != nil {
			return nil, fmt.Errorf("--config %s: %w", location, err)
		}
	}
	id, written, err := findProcessor(ctx, whole, id, warn)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	if err = written.Unmarshal(&config); err == nil {
		err = errors.Join(settings.CheckNoneEmpty(written.ToStringMap(), guard.DefaultConfig()), config.Check())
	}
	if err != nil {
		return nil, fmt.Errorf("--config: processors::%s: %w", id, err)
	}
	return &config, nil
}

func mergeFrom(ctx context.Context, whole *confmap.Conf, location string) error {
	scheme, _, found := strings.Cut(location, ":")
	if !found || providers[scheme] == nil {
		scheme, location = "file", "file:"+location
	}
	retrieved, err := providers[scheme].Create(confmap.ProviderSettings{Logger: zap.NewNop()}).Retrieve(ctx, location, nil)
	if err != nil {
		return err
	}
	part, err := retrieved.AsConf()
	if err != nil {
		return err
	}
	return whole.Merge(part)
}

func findProcessor(ctx context.Context, whole *confmap.Conf, id string, warn func(string)) (string, *confmap.Conf, error) {
	processors, isMap := whole.Get("processors").(map[string]any)
	if !isMap {
		// The whole section is a reference, or is missing.
		expanded, err := expand(ctx, whole.Get("processors"), warn)
		if err != nil {
			return "", nil, fmt.Errorf("processors: %w", err)
		}
		if id, err = chooseProcessor(expanded.ToStringMap(), id); err != nil {
			return "", nil, err
		}
		written, err := expanded.Sub(id)
		return id, withoutCollectorKeys(written), err
	}
	id, err := chooseProcessor(processors, id)
	if err != nil {
		return "", nil, err
	}
	section := processors[id]
	if keys, ok := section.(map[string]any); ok {
		section = withoutCollectorKeys(confmap.NewFromStringMap(keys)).ToStringMap()
	}
	written, err := expand(ctx, section, warn)
	if err != nil {
		return "", nil, fmt.Errorf("processors::%s: %w", id, err)
	}
	return id, withoutCollectorKeys(written), nil
}

func withoutCollectorKeys(written *confmap.Conf) *confmap.Conf {
	for _, key := range collectorOnlyKeys {
		if written != nil {
			written.Delete(key)
		}
	}
	return written
}

func chooseProcessor(processors map[string]any, wanted string) (string, error) {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(processors)), func(id string) bool {
		return id != processorType && !strings.HasPrefix(id, processorType+"/")
	})
	switch {
	case len(ids) == 0:
		return "", errors.New("there is no runguard under processors; give a collector config, such as `processors: {runguard: {}}`")
	case slices.Contains(ids, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("there is no processor %s; choose from %s", wanted, strings.Join(ids, ", "))
	case len(ids) > 1:
		return "", fmt.Errorf("there are several processors (%s); choose one with --processor", strings.Join(ids, ", "))
	default:
		return ids[0], nil
	}
}

// expand resolves the ${...} references in a section.
func expand(ctx context.Context, section any, warn func(string)) (*confmap.Conf, error) {
	const key = "section"
	text, err := yaml.Marshal(map[string]any{key: section})
	if err != nil {
		return nil, err
	}
	// The env provider tells of an unset variable only in its log.
	core, warnings := observer.New(zapcore.WarnLevel)
	resolver, err := confmap.NewResolver(confmap.ResolverSettings{
		URIs: []string{"yaml:" + string(text)}, ProviderFactories: slices.Collect(maps.Values(providers)), DefaultScheme: "env",
		ProviderSettings: confmap.ProviderSettings{Logger: zap.New(core)},
	})
	if err != nil {
		return nil, err
	}
	resolved, err := resolver.Resolve(ctx)
	if err := errors.Join(err, resolver.Shutdown(ctx)); err != nil {
		return nil, err
	}
	for _, warning := range warnings.All() {
		warn(fmt.Sprintf("--config: %s: %v", warning.Message, warning.ContextMap()["name"]))
	}
	return resolved.Sub(key)
}
