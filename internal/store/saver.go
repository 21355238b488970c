package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/store/wire"
	"github.com/otel-runguard/runguard/internal/traces"
)

// Disk is a storage extension's client that can list its keys.
type Disk interface {
	storage.Client
	storage.Walker
}

// Saver writes an engine's changes to a disk. Its calls must not overlap.
type Saver struct {
	engine *guard.Guard
	disk   Disk
	// unwritten is what the disk has yet to accept, by name. A nil value is a deletion.
	unwritten map[string][]byte
	// pages has the further records of each trace that is too long for one.
	pages map[string][]int
	// stuck is set after a failure. No more changes are taken until the deletions are through, or those would pile up without end.
	stuck bool
}

// Loaded is what Load found.
type Loaded struct {
	Records, Damaged int
	// Damage says what was wrong with the first damaged record.
	Damage error
}

// Load restores an engine that has seen no span yet. Damaged records are left
// out, and deleted at the next Save. After an error the engine is as it was, and
// nothing may be written to the disk: it could hold a newer version's state.
func Load(ctx context.Context, engine *guard.Guard, disk Disk) (*Saver, Loaded, error) {
	saver := &Saver{engine: engine, disk: disk, unwritten: map[string][]byte{}, pages: map[string][]int{}}
	var loaded Loaded
	var records []replica.Saved
	skip := func(name string, err error) {
		loaded.Damaged++
		loaded.Damage = cmp.Or(loaded.Damage, err)
		saver.unwritten[name] = nil
	}
	keep := func(name string, stored *wire.Record) bool {
		record, err := loadRecord(name, stored)
		if err != nil {
			skip(name, err)
			return false
		}
		records = append(records, record)
		return true
	}
	heads, pages := map[string]*wire.Record{}, map[string]*wire.Record{}
	err := disk.Walk(ctx, func(name string, value []byte) ([]*storage.Operation, error) {
		stored := new(wire.Record)
		switch err := decode(value, stored); {
		case errors.Is(err, errNewer):
			return nil, inRecord(name, err)
		case err != nil:
			skip(name, inRecord(name, err))
		case stored.Page != nil:
			pages[name] = stored
		case len(stored.Pages()) > 0:
			heads[name] = stored
		default:
			keep(name, stored)
		}
		return nil, nil
	})
	if err != nil {
		return nil, Loaded{}, err
	}
	for name, head := range heads {
		var missing error
		for _, number := range head.Pages() {
			missing = cmp.Or(missing, head.AddPage(pages[pageName(name, number)]))
		}
		if missing != nil {
			skip(name, inRecord(name, missing))
		} else if keep(name, head) {
			saver.pages[name] = head.Pages()
			for _, number := range head.Pages() {
				delete(pages, pageName(name, number))
			}
		}
	}
	for orphan := range pages {
		saver.unwritten[orphan] = nil
	}
	engine.Restore(records)
	loaded.Records = len(records)
	return saver, loaded, nil
}

// Save writes all that has changed as one batch, so that a crash never parts a
// session's spend from the trace that knows which spans it counted. What fails
// is tried again by the next call.
func (s *Saver) Save(ctx context.Context) error {
	if s.stuck {
		if err := s.makeRoom(ctx); err != nil {
			return err
		}
	}
	s.engine.Unsaved(s.queue)
	if err := s.write(ctx, slices.Sorted(maps.Keys(s.unwritten))); err != nil {
		s.stuck = true
		return err
	}
	// A map never shrinks, and one burst can make this one large.
	s.unwritten = map[string][]byte{}
	return nil
}

func pageName(trace string, number int) string { return fmt.Sprintf("%s/%d", trace, number) }

// queue encodes a record. Of a long trace's pages, it takes only those that have changed.
func (s *Saver) queue(record replica.Saved) {
	var pages []int
	s.unwritten[record.Name] = nil
	if record.Value != nil {
		stored := wire.Save(record.Value, record.Used)
		s.unwritten[record.Name], pages = encode(stored), stored.Pages()
	}
	for _, number := range s.pages[record.Name] {
		if !slices.Contains(pages, number) {
			s.unwritten[pageName(record.Name, number)] = nil
		}
	}
	for _, number := range pages {
		if page := wire.EditedPage(record.Value.(*traces.Trace), number); page != nil {
			s.unwritten[pageName(record.Name, number)] = encode(page)
		}
	}
	delete(s.pages, record.Name)
	if len(pages) > 0 {
		s.pages[record.Name] = pages
	}
}

// makeRoom writes the deletions alone, which a full disk may still take.
func (s *Saver) makeRoom(ctx context.Context) error {
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(s.unwritten)), func(name string) bool { return s.unwritten[name] != nil })
	if err := s.write(ctx, gone); err != nil {
		return err
	}
	for _, name := range gone {
		delete(s.unwritten, name)
	}
	s.stuck = false
	return nil
}

// write takes sorted names, which a B-tree inserts far faster.
func (s *Saver) write(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	operations := make([]*storage.Operation, len(names))
	for i, name := range names {
		if value := s.unwritten[name]; value != nil {
			operations[i] = storage.SetOperation(name, value)
		} else {
			operations[i] = storage.DeleteOperation(name)
		}
	}
	return s.disk.Batch(ctx, operations...)
}
