package tracetree

import "slices"

// Label is an attribute that some budget is kept by.
type Label struct{ Name, Value string }

// Labels is never changed. A nil one is empty.
type Labels []Label

// Get returns a label's value, or the empty string.
func (l *Labels) Get(name string) string {
	for _, label := range l.list() {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}

func (l *Labels) list() Labels {
	if l == nil {
		return nil
	}
	return *l
}

// NewLabels returns an empty list with room for one, which is mostly all, in a single piece of memory.
func NewLabels() *Labels {
	both := new(struct {
		labels Labels
		first  [1]Label
	})
	both.labels = both.first[:0]
	return &both.labels
}

// Over returns l with those of the outer labels that it lacks, which is l itself if there are none.
func (l *Labels) Over(outer *Labels) *Labels {
	if l == nil || l == outer {
		return outer
	} else if outer == nil {
		return l
	}
	for _, label := range *outer {
		if l.Get(label.Name) == "" {
			l = new(append(slices.Clip(*l), label))
		}
	}
	return l
}

// Len returns how many there are.
func (l *Labels) Len() int { return len(l.list()) }

// Equal reports whether the two have the same values in the same order.
func (l *Labels) Equal(o *Labels) bool { return l == o || slices.Equal(l.list(), o.list()) }

// SameNames is Equal for the names alone.
func (l *Labels) SameNames(o *Labels) bool {
	return l == o || slices.EqualFunc(l.list(), o.list(), func(a, b Label) bool { return a.Name == b.Name })
}

// modelLabel is no attribute's name. It comes first, and only among a span's own labels.
const modelLabel = ""

// WithModel returns the labels of a span that names the model of the calls beneath it.
func (l *Labels) WithModel(model string) *Labels {
	with := NewLabels()
	*with = append(append(*with, Label{modelLabel, model}), l.list()...)
	return with
}

// Model returns what WithModel was given, or the empty string.
func (l *Labels) Model() string { return l.Get(modelLabel) }

// forBudgets returns the labels without the model.
func (l *Labels) forBudgets() *Labels {
	switch list := l.list(); {
	case len(list) == 0 || list[0].Name != modelLabel:
		return l
	case len(list) == 1:
		return nil
	default:
		return new(list[1:])
	}
}
