package wire

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

// filled returns a value in which every field is set, and no two numbers are the same.
func filled[T any]() *T {
	count := 0
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		count++
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Array:
			fill(v.Index(0))
		case reflect.Struct:
			for _, value := range v.Fields() {
				fill(value)
			}
		case reflect.Bool:
			v.SetBool(true)
		case reflect.String:
			v.SetString(fmt.Sprint(count))
		default:
			v.Set(reflect.ValueOf(count).Convert(v.Type()))
		}
	}
	value := new(T)
	fill(reflect.ValueOf(value).Elem())
	return value
}

func TestEveryStoredFieldReachesTheEngineAndComesBack(t *testing.T) {
	session := filled[sessionRecord]()
	for _, part := range append(session.Others, &session.Own) {
		part.Service, part.Since = "", 0
		part.Limits.At = 0
		part.Breaker.Reports[0].Blocks = false
	}
	assert.Equal(t, session, saveSession(loadSession(session)))
	assert.Equal(t, filled[toolRecord](), saveTool(loadTool(filled[toolRecord]())))
	assert.Equal(t, filled[budgetRecord](), saveBudget(loadBudget(filled[budgetRecord]())))
	assert.Equal(t, filled[tripRecord](), saveTrip(loadTrip(filled[tripRecord]())))
}
