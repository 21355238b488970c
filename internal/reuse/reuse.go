// Package reuse has working memory that serves one batch after another. New
// memory is not in the CPU's cache, which costs more than most of what is done with it.
package reuse

import "slices"

// List hands out zero items. It must be shortened by Clear alone.
type List[T any] []T

// Add returns a new item, which holds until Clear. Once the list has grown, that may no longer be the one in the list.
func (l *List[T]) Add() *T {
	n := len(*l)
	if n == cap(*l) {
		*l = slices.Grow(*l, 1)
	}
	*l = (*l)[:n+1]
	return &(*l)[n]
}

// Clear lets go of all that the items point to.
func (l *List[T]) Clear() {
	clear(*l)
	*l = (*l)[:0]
}
