// Package recent keeps only the latest of things: in short lists in order of time, or in a map.
package recent

import "slices"

// Insert puts item at index at of a list that keeps only its newest most items,
// and returns the list. It never grows the list's array past most.
func Insert[T any](list []T, at int, item *T, most int) []T {
	if drop := len(list) + 1 - most; drop > 0 {
		if at < drop {
			return list
		}
		list, at = slices.Delete(list, 0, drop), at-drop
	}
	list = Reserve(list, 1, most)[:len(list)+1]
	copy(list[at+1:], list[at:])
	list[at] = *item
	return list
}

// Reserve returns the list with room for more items, but in all for no more than most.
func Reserve[T any](list []T, more, most int) []T {
	if wanted := min(len(list)+more, most); wanted > cap(list) {
		return append(make([]T, 0, min(most, max(wanted, 2, 2*len(list)))), list...)
	}
	return list
}

// Place returns where an item of the given time goes: after all that are not
// later. It looks from the end, which is where nearly all belong.
func Place[T any](list []T, time int64, timeOf func(*T) int64) int {
	at := len(list)
	for at > 0 && timeOf(&list[at-1]) > time {
		at--
	}
	return at
}

// Extract removes the items that match and returns them.
func Extract[T any](list *[]T, match func(*T) bool) []T {
	var taken []T
	*list = slices.DeleteFunc(*list, func(item T) bool {
		if match(&item) {
			taken = append(taken, item)
			return true
		}
		return false
	})
	return taken
}
