package proctable

// A State holds one consumer's own value of type T for each living process. The table
// passes a value on to a child at fork, and drops it once the process's exit event has
// been handled, so the consumer need not watch for either.
type State[T any] struct {
	values  map[int]*T
	inherit func(child *Process, parent *T) *T
}

// attached is a State of any type.
type attached interface {
	fork(child *Process)
	Delete(proc int)
}

// Attach adds an empty State to t. When a process enters the table and its parent has a
// value, inherit returns the child's value, or nil to give it none. If inherit is nil,
// children start without a value.
func Attach[T any](t *Table, inherit func(child *Process, parent *T) *T) *State[T] {
	s := &State[T]{values: map[int]*T{}, inherit: inherit}
	t.states = append(t.states, s)
	return s
}

// Get returns a process's value, or nil if it has none.
func (s *State[T]) Get(proc int) *T { return s.values[proc] }

// Ensure returns a process's value, which it first sets to the zero T if there is none.
// The process need not be in the table, as its fork may have been lost.
func (s *State[T]) Ensure(proc int) *T {
	value := s.values[proc]
	if value == nil {
		value = new(T)
		s.values[proc] = value
	}
	return value
}

// Delete drops a process's value.
func (s *State[T]) Delete(proc int) { delete(s.values, proc) }

func (s *State[T]) fork(child *Process) {
	if s.inherit == nil {
		return
	}
	if parent := s.values[child.Parent]; parent != nil {
		if value := s.inherit(child, parent); value != nil {
			s.values[child.Proc] = value
		}
	}
}
