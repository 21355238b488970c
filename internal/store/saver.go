package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/otel-runguard/runguard/internal/guard"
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
	saver := &Saver{engine: engine, disk: disk, unwritten: map[string][]byte{}}
	var loaded Loaded
	var records []guard.Record
	err := disk.Walk(ctx, func(name string, value []byte) ([]*storage.Operation, error) {
		switch record, err := decodeRecord(name, value); {
		case errors.Is(err, errNewer):
			return nil, err
		case err != nil:
			loaded.Damaged, loaded.Damage = loaded.Damaged+1, cmp.Or(loaded.Damage, err)
			saver.unwritten[name] = nil
		default:
			records = append(records, record)
		}
		return nil, nil
	})
	if err != nil {
		return nil, Loaded{}, err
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
	s.engine.Unsaved(func(record guard.Record) {
		if s.unwritten[record.Name] = nil; !record.Gone() {
			s.unwritten[record.Name] = encode(&record)
		}
	})
	if err := s.write(ctx, slices.Sorted(maps.Keys(s.unwritten))); err != nil {
		s.stuck = true
		return err
	}
	// A map never shrinks, and one burst can make this one large.
	s.unwritten = map[string][]byte{}
	return nil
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
