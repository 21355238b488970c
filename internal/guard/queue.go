package guard

import (
	"math/bits"
	"slices"

	"github.com/otel-runguard/runguard/internal/reuse"
)

// queue is a batch's work for a kind of record that is held one at a time.
type queue[ID, Work any] struct {
	jobs reuse.List[job[ID, Work]]
	// order has the high bits of each job's hash, and below them its index.
	order []uint64
	due   reuse.List[*job[ID, Work]]
}

type job[ID, Work any] struct {
	id   ID
	hash uint64
	work Work
	from cause
}

// add returns a job that needs its id and hash.
func (q *queue[ID, Work]) add(work Work, from cause) *job[ID, Work] {
	j := q.jobs.Add()
	j.work, j.from = work, from
	return j
}

// inTurn holds each record that the queue names, once, does its work in order of time, and empties the queue.
func inTurn[ID, Data, Work any](b *batch, k *kind[ID, Data], q *queue[ID, Work], do func(*entry[ID, Data], Work, cause)) {
	// Sorting plain numbers is several times faster than sorting jobs.
	index := uint64(1)<<bits.Len(uint(len(q.jobs))) - 1
	q.order = q.order[:0]
	for i := range q.jobs {
		q.order = append(q.order, q.jobs[i].hash&^index|uint64(i))
	}
	slices.Sort(q.order)
	b.hashes = b.hashes[:0]
	for _, place := range q.order {
		b.hashes = append(b.hashes, q.jobs[place&index].hash)
	}
	k.table.Prefetch(slices.Compact(b.hashes))
	for rest := q.order; len(rest) > 0; q.due.Clear() {
		first := &q.jobs[rest[0]&index]
		for ; len(rest) > 0 && q.jobs[rest[0]&index].hash == first.hash; rest = rest[1:] {
			q.due = append(q.due, &q.jobs[rest[0]&index])
		}
		slices.SortFunc(q.due, func(a, b *job[ID, Work]) int { return a.from.compare(b.from) })
		e := k.holdAt(b, first.id, first.hash)
		b.each(len(q.due), func(i int) {
			b.follow(q.due[i].from)
			do(e, q.due[i].work, q.due[i].from)
		})
		k.put(b, e)
	}
	q.jobs.Clear()
}
