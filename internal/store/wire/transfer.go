package wire

// This fills a trace's stored fields from the engine's fields of the same name, or of the path in
// their live tag. With live:"-" a field is left to its struct's save and load methods.

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

// saver and loader are given a pointer to the engine's struct, after the other fields are done.
type (
	saver  interface{ save(live any) }
	loader interface{ load(live any) }
)

type pairing struct {
	stored int
	live   []int
}

// pairings has the fields that belong together, for each pair of types.
var pairings sync.Map

func pair(stored, live reflect.Type) []pairing {
	key := [2]reflect.Type{stored, live}
	if known, ok := pairings.Load(key); ok {
		return known.([]pairing)
	}
	var all []pairing
	for field := range stored.Fields() {
		path := cmp.Or(field.Tag.Get("live"), field.Name)
		if path == "-" {
			continue
		}
		p, in := pairing{stored: field.Index[0]}, live
		for name := range strings.SplitSeq(path, ".") {
			if in.Kind() == reflect.Pointer {
				in = in.Elem()
			}
			found, ok := in.FieldByName(name)
			if !ok {
				panic(live.String() + " has no field " + path)
			}
			p.live, in = append(p.live, found.Index...), found.Type
		}
		all = append(all, p)
	}
	pairings.Store(key, all)
	return all
}

// transfer fills to from from. saving says that to is the stored one.
func transfer(to, from reflect.Value, saving bool) {
	switch {
	case from.Kind() != reflect.Struct && from.IsZero():
	case to.Type() == from.Type():
		to.Set(from)
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		transfer(to.Elem(), reflect.Indirect(from), saving)
	case from.Kind() == reflect.Pointer:
		transfer(to, from.Elem(), saving)
	case to.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			transfer(to.Index(i), from.Index(i), saving)
		}
	case to.Kind() == reflect.Array && to.Type().Elem() != from.Type().Elem():
		for i := range from.Len() {
			transfer(to.Index(i), from.Index(i), saving)
		}
	case to.Kind() != reflect.Struct:
		to.Set(from.Convert(to.Type()))
	case saving:
		for _, p := range pair(to.Type(), from.Type()) {
			if field, err := from.FieldByIndexErr(p.live); err == nil {
				transfer(to.Field(p.stored), field, saving)
			}
		}
		if stored, ok := to.Addr().Interface().(saver); ok {
			stored.save(from.Addr().Interface())
		}
	default:
		for _, p := range pair(from.Type(), to.Type()) {
			if field := from.Field(p.stored); !field.IsZero() {
				transfer(reach(to, p.live), field, saving)
			}
		}
		if stored, ok := from.Addr().Interface().(loader); ok {
			stored.load(to.Addr().Interface())
		}
	}
}

// reach returns a nested field, and makes the structs on the way to it.
func reach(v reflect.Value, path []int) reflect.Value {
	for _, i := range path {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func save[Stored any](live any) (stored Stored) {
	transfer(reflect.ValueOf(&stored).Elem(), reflect.ValueOf(live), true)
	return stored
}

func load[Live any](stored any) *Live {
	live := new(Live)
	transfer(reflect.ValueOf(live).Elem(), reflect.ValueOf(stored), false)
	return live
}
