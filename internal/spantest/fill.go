package spantest

import (
	"fmt"
	"reflect"
)

// Filled returns a value whose exported fields are all set, each to something of its own, so that a test notices one that is dropped.
func Filled[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), new(int))
	return value
}

func fill(v reflect.Value, count *int) {
	*count++
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case reflect.Array:
		fill(v.Index(0), count)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				fill(value, count)
			}
		}
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(fmt.Sprint(*count))
	default:
		v.Set(reflect.ValueOf(*count).Convert(v.Type()))
		if v.IsZero() {
			// A small type has wrapped round.
			fill(v, count)
		}
	}
}
