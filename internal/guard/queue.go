package guard

import (
	"math/bits"
	"slices"

	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/reuse"
)

// queue is a batch's work for a kind of record that is held one at a time.
type queue[ID, Work any] struct {
	jobs    reuse.List[job[Work]]
	targets reuse.List[target[ID]]
	// last is where the targets of the last job start.
	last int
	// order has the high bits of each target's hash, and below them its index.
	order []uint64
	due   reuse.List[*job[Work]]
}

type job[Work any] struct {
	work Work
	from cause
}

// target is a record, and the stretch of jobs that is for it.
type target[ID any] struct {
	id       ID
	hash     uint64
	from, to int
}

// add queues a job for the records that addTarget then names.
func (q *queue[ID, Work]) add(work Work, from cause) {
	q.last = len(q.targets)
	q.addToLastTargets(work, from)
}

// addTarget returns one that needs its id and hash.
func (q *queue[ID, Work]) addTarget() *target[ID] {
	t := q.targets.Add()
	t.from, t.to = len(q.jobs)-1, len(q.jobs)
	return t
}

func (q *queue[ID, Work]) addToLastTargets(work Work, from cause) {
	j := q.jobs.Add()
	j.work, j.from = work, from
	for i := q.last; i < len(q.targets); i++ {
		q.targets[i].to++
	}
}

// inTurn holds each record that the queue names, does its work in order of time, and empties the queue.
func inTurn[ID, Data, Work any](b *batch, table *replica.Table[ID, Data], q *queue[ID, Work], do func(*replica.Entry[ID, Data], Work, cause)) {
	// Sorting plain numbers is several times faster than sorting targets.
	index := uint64(1)<<bits.Len(uint(len(q.targets))) - 1
	q.order = q.order[:0]
	for i := range q.targets {
		q.order = append(q.order, q.targets[i].hash&^index|uint64(i))
	}
	slices.Sort(q.order)
	for rest := q.order; len(rest) > 0; q.due.Clear() {
		first := &q.targets[rest[0]&index]
		for ; len(rest) > 0 && q.targets[rest[0]&index].hash == first.hash; rest = rest[1:] {
			t := &q.targets[rest[0]&index]
			for i := t.from; i < t.to; i++ {
				q.due = append(q.due, &q.jobs[i])
			}
		}
		slices.SortStableFunc(q.due, func(a, b *job[Work]) int { return a.from.Compare(b.from) })
		e := table.HoldAt(b, first.id, first.hash)
		b.each(len(q.due), func(i int) {
			b.follow(q.due[i].from)
			do(e, q.due[i].work, q.due[i].from)
		})
		table.Put(b, e)
	}
	q.jobs.Clear()
	q.targets.Clear()
	q.last = 0
}
