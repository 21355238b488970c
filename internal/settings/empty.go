// Package settings checks a config as it was written, for what decoding it would hide.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
)

// CheckNoneEmpty names each key that is given without a value, as an unset ${env:NAME} leaves it.
// Decoding takes that for a key that is left out, which can mean no limit, no price or no storage.
// A key that has a default is left to its own check.
func CheckNoneEmpty(written map[string]any, defaults any) error {
	conf := confmap.New()
	if err := conf.Marshal(defaults); err != nil {
		return err
	}
	hasDefault := map[string]bool{}
	walk("", "", conf.ToStringMap(), func(_, name string, value any) {
		_, isSection := value.(map[string]any)
		if v := reflect.ValueOf(value); isSection || v.IsValid() && !v.IsZero() && v.Kind() != reflect.Slice {
			hasDefault[name] = true
		}
	})
	var errs []error
	walk("", "", written, func(path, name string, value any) {
		if value == nil && !hasDefault[name] {
			errs = append(errs, fmt.Errorf("%s is empty: give it a value, or leave it out", strings.TrimPrefix(path, ".")))
		}
	})
	return errors.Join(errs...)
}

func walk(path, name string, value any, visit func(path, name string, value any)) {
	visit(path, name, value)
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(path+"."+key, key, value[key], visit)
		}
	case []any:
		for i, item := range value {
			index := fmt.Sprintf("[%d]", i)
			walk(path+index, index, item, visit)
		}
	}
}
