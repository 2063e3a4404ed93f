package event

import (
	"reflect"
	"strings"
	"unsafe"
)

// A Field describes one member of an Attributed's JSON, so that the codec, SQL
// views and rules follow the type without a list of their own.
type Field struct {
	Name  string
	Type  reflect.Type
	index []int

	key    string // as it is written: "name":
	layout layout
	// offset is from the start of Attribution if derived is set, or else of Event.
	offset  uintptr
	derived bool
}

// Fields lists the members in the order in which they are written.
var Fields = listFields()

// Of returns the field's value in e.
func (f Field) Of(e *Attributed) reflect.Value {
	return reflect.ValueOf(e).Elem().FieldByIndex(f.index)
}

// A layout names a field's Go type, for the paths on which reflection costs too much.
type layout uint8

const (
	otherLayout layout = iota
	stringLayout
	intLayout
	int64Layout
	boolLayout
	timeLayout
	stringsLayout    // []string
	sliceLayout      // any other slice
	intPointerLayout // *int
	pointerLayout    // any other pointer
)

func layoutOf(t reflect.Type) layout {
	switch {
	case t == reflect.TypeFor[Time]():
		return timeLayout
	case t == reflect.TypeFor[*int]():
		return intPointerLayout
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return stringsLayout
	}
	return map[reflect.Kind]layout{
		reflect.String: stringLayout, reflect.Int: intLayout, reflect.Int64: int64Layout, reflect.Bool: boolLayout,
		reflect.Slice: sliceLayout, reflect.Pointer: pointerLayout, reflect.Map: pointerLayout,
	}[t.Kind()]
}

// fieldPointer returns a pointer to field f of e. T must be what f's layout names.
func fieldPointer[T any](e *Attributed, f *Field) *T {
	base := unsafe.Pointer(e.Event)
	if f.derived {
		base = unsafe.Pointer(&e.Attribution)
	}
	return (*T)(unsafe.Add(base, f.offset))
}

// IsEmpty reports whether e leaves the field out.
func (f *Field) IsEmpty(e *Attributed) bool {
	switch f.layout {
	case stringLayout:
		return *fieldPointer[string](e, f) == ""
	case stringsLayout, sliceLayout:
		return len(*fieldPointer[[]struct{}](e, f)) == 0
	case boolLayout:
		return !*fieldPointer[bool](e, f)
	case intLayout:
		return *fieldPointer[int](e, f) == 0
	case int64Layout, timeLayout:
		return *fieldPointer[int64](e, f) == 0
	case intPointerLayout, pointerLayout:
		return *fieldPointer[unsafe.Pointer](e, f) == nil || f.Type.Kind() == reflect.Map && f.Of(e).Len() == 0
	}
	return f.Of(e).IsZero()
}

func listFields() []Field {
	var fields []Field
	attributed := reflect.TypeFor[Attributed]()
	for _, f := range reflect.VisibleFields(attributed) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields = append(fields, Field{
				Name: name, Type: f.Type, index: f.Index, key: `"` + name + `":`, layout: layoutOf(f.Type),
				offset: offsetOf(attributed, f.Index), derived: attributed.Field(f.Index[0]).Type == reflect.TypeFor[Attribution](),
			})
		}
	}
	return fields
}

// offsetOf returns a field's offset from the start of the part of Attributed that holds it.
func offsetOf(attributed reflect.Type, index []int) (offset uintptr) {
	for depth := 2; depth <= len(index); depth++ {
		offset += attributed.FieldByIndex(index[:depth]).Offset
	}
	return offset
}
