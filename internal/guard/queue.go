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

func (q *queue[ID, Work]) add(id ID, hash uint64, work Work, from cause) {
	j := q.jobs.Add()
	j.id, j.hash, j.work, j.from = id, hash, work, from
}

// inTurn holds each record that the queue names, once, does its work in order of time, and empties the queue.
func inTurn[ID, Data, Work any](b *batch, k *kind[ID, Data], q *queue[ID, Work], do func(*entry[ID, Data], Work, cause)) {
	index := uint64(1)<<bits.Len(uint(len(q.jobs))) - 1
	q.order = q.order[:0]
	for i := range q.jobs {
		q.order = append(q.order, q.jobs[i].hash&^index|uint64(i))
	}
	slices.Sort(q.order)
	k.table.Prefetch(len(q.order), func(i int) uint64 { return q.jobs[q.order[i]&index].hash })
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
