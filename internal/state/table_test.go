package state

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type table struct{ *Table[int, int] }

func newTable(limit Size) table {
	return table{NewTable[int, int](limit, Storage|Peers|Urgent, func(key int) uint64 { return uint64(key) * 0x9e3779b97f4a7c15 })}
}

// put returns the keys that had to go.
func (t table) put(key int, standing Standing) (evicted []int) {
	e := t.HoldOrAdd(key)
	e.Value = key
	t.Put(e, standing, Storage|Peers, func(gone *Entry[int, int], _ Size) { evicted = append(evicted, gone.Value) })
	return evicted
}

func (t table) drain(reader Readers) (visits []string) {
	t.Drain(reader, math.MaxInt, func(key int, e *Entry[int, int]) { visits = append(visits, fmt.Sprint(key, " ", e != nil)) })
	slices.Sort(visits)
	return visits
}

func of(service string, tier int) Standing {
	return Standing{Owner: Owner{Service: service}, Tier: tier}
}

func TestRoomIsTakenFromTheLargestOwnerWhateverItsTier(t *testing.T) {
	table := newTable(Size{Records: 10})
	table.put(-1, of("small", 0))
	for key := range 100 {
		table.put(key, of("flood", 2))
	}
	assert.True(t, table.Has(-1))
	assert.Equal(t, 10, table.Len())
}

func TestLowerTiersGoFirstButKeepSomeRoom(t *testing.T) {
	table := newTable(Size{Records: 20})
	for key := range 20 {
		table.put(key, of("app", key/10))
	}
	var evicted []int
	for key := range 10 {
		evicted = append(evicted, table.put(100+key, of("app", 1))...)
	}
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7, 10, 11}, evicted)
}

func TestTheLastTierGoesOnlyWhenNothingElseCan(t *testing.T) {
	table := newTable(Size{Records: 3})
	table.put(1, of("large", LastTier))
	table.put(2, of("large", LastTier))
	table.put(3, of("small", 0))
	assert.Equal(t, []int{3}, table.put(4, of("large", LastTier)))
	assert.Equal(t, []int{1}, table.put(5, of("large", LastTier)))
}

func TestBytesAreBoundedAsRecordsGrow(t *testing.T) {
	table := newTable(Size{Bytes: 10_000})
	for key := range 3 {
		assert.Empty(t, table.put(key, Standing{Bytes: 2000}))
	}
	assert.Equal(t, []int{0, 1}, table.put(2, Standing{Bytes: 9000}))
}

func TestAHeldRecordIsNotEvicted(t *testing.T) {
	table := newTable(Size{Records: 2})
	table.put(1, Standing{})
	table.put(2, Standing{})
	held := table.Hold(1)
	assert.Equal(t, []int{2}, table.put(3, Standing{}))
	table.Release(held)
	table.Release(table.HoldOrAdd(9))
	assert.Equal(t, []int{1, 3}, slices.Sorted(table.Keys()))
}

func TestStorageHearsOfADeletionOnlyIfItHasTheRecord(t *testing.T) {
	table := newTable(Size{})
	table.put(1, Standing{})
	assert.Equal(t, []string{"1 true"}, table.drain(Storage))
	table.put(2, Standing{})
	for range 2 {
		table.Drop(table.Hold(1))
		table.put(1, Standing{})
	}
	table.Drop(table.Hold(1))
	table.Drop(table.Hold(2))
	assert.Equal(t, []string{"1 false"}, table.drain(Storage))
	assert.Empty(t, table.drain(Storage))
	assert.Empty(t, table.drain(Peers))
}

func TestAnUrgentChangeIsSentOnce(t *testing.T) {
	table := newTable(Size{})
	table.put(1, Standing{})
	table.Put(table.HoldOrAdd(2), Standing{}, Peers|Urgent, nil)
	assert.Equal(t, []string{"2 true"}, table.drain(Urgent))
	assert.Equal(t, []string{"1 true"}, table.drain(Peers))
}

func TestUsedByListsOneTierOldestFirst(t *testing.T) {
	table := newTable(Size{})
	for key := range 10 {
		table.put(key, Standing{Owner: Owner{Scope: fmt.Sprint(key % 3)}, Tier: key % 2, Used: int64(key)})
	}
	assert.Equal(t, []int{1, 3, 5}, table.UsedBy(1, 5))
}

func TestHoldersTakeTurns(t *testing.T) {
	table, rounds := newTable(Size{}), 2000
	var holders sync.WaitGroup
	for range 4 {
		holders.Go(func() {
			for i := range rounds {
				e := table.HoldOrAdd(i % 3)
				e.Value++
				table.Put(e, Standing{}, Storage, nil)
				table.drain(Storage)
			}
		})
	}
	holders.Wait()
	sum := 0
	for key := range table.Keys() {
		require.True(t, table.With(key, func(e *Entry[int, int]) { sum += e.Value }))
	}
	assert.Equal(t, 4*rounds, sum)
}
