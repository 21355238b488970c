package guard

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
)

// Record is one piece of state. At most one of its pointers is set. With none, it is gone.
type Record struct {
	// Name is "session/", "trace/" or "tool/", then the identity in hex.
	Name string `cbor:"-"`
	// Used is when it was last used, in Unix nanoseconds on the collector's clock.
	Used    int64               `cbor:"1,keyasint,omitempty"`
	Session *session.Session    `cbor:"2,keyasint,omitempty"`
	Trace   *session.Trace      `cbor:"3,keyasint,omitempty"`
	Tool    *session.ToolHealth `cbor:"4,keyasint,omitempty"`
}

// Gone reports whether the record stands for state that has been forgotten.
func (r *Record) Gone() bool { return r.Session == nil && r.Trace == nil && r.Tool == nil }

// Check refuses a decoded record that the engine could not work with, and rebuilds what is not stored.
func (r *Record) Check() (err error) {
	var name string
	switch {
	case r.Used < 0:
	case r.Session != nil && r.Session.Key != nil && r.Trace == nil && r.Tool == nil:
		name, err = sessionName(r.Session.Key.Hash), r.Session.Check()
	case r.Trace != nil && r.Session == nil && r.Tool == nil:
		name, err = traceName(r.Trace.ID), r.Trace.Restore()
	case r.Tool != nil && r.Session == nil && r.Trace == nil:
		name, err = toolName(session.HashKey(r.Tool.Service, r.Tool.Tool)), r.Tool.Check()
	}
	if name == "" || name != r.Name {
		return errors.New("the record does not hold what its name says")
	}
	return err
}

func sessionName(hash uint64) string     { return fmt.Sprintf("session/%016x", hash) }
func toolName(hash uint64) string        { return fmt.Sprintf("tool/%016x", hash) }
func traceName(id detect.TraceID) string { return "trace/" + hex.EncodeToString(id[:]) }

// Unsaved visits the records that have changed since it last did. visit runs
// under a lock: it must copy or encode the record, and do no I/O.
//
// Sessions come before traces. If the records are stored together, a span that
// arrives meanwhile is known to its trace whenever its session has counted it.
func (g *Guard) Unsaved(visit func(Record)) {
	drainSaved(g.sessions.shards, sessionName, visit, func(r *Record, s *liveSession) { r.Session = &s.Session })
	drainSaved(g.tools.shards, toolName, visit, func(r *Record, h *liveTool) { r.Tool = &h.ToolHealth })
	for _, s := range g.traces {
		drainSaved([]*shard[detect.TraceID, liveTrace]{s.shard}, traceName, visit, func(r *Record, t *liveTrace) { r.Trace = &t.Trace })
	}
}

func drainSaved[K comparable, V any](shards []*shard[K, V], name func(K) string, visit func(Record), fill func(*Record, *V)) {
	for _, s := range shards {
		s.drain(forStorage, func(key K, e *entry[K, V]) {
			record := Record{Name: name(key)}
			if e != nil {
				record.Used = e.Used
				fill(&record, &e.Value.state)
			}
			visit(record)
		})
	}
}

// Restore takes in saved records, which have passed Check, before
// any span is observed. What has expired or no longer fits comes back from Unsaved as gone.
func (g *Guard) Restore(records []Record) {
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.Used, b.Used) })
	b := g.begin()
	defer b.end()
	now := b.now
	for _, record := range records {
		b.now = min(record.Used, now)
		switch {
		case record.Session != nil:
			b.restoreSession(record.Session)
		case record.Tool != nil:
			e := b.lockTool(record.Tool.Service, record.Tool.Tool)
			e.Value.state.ToolHealth, e.Value.stored = *record.Tool, true
			e.Value.state.restored(record.Tool.Own.Version, g.options.Shared)
			b.toolShard.markChanged(e, forPeers)
		case record.Trace != nil:
			b.restoreTrace(record.Trace, time.Duration(now-b.now))
		}
		b.unlockAll()
	}
}

func (b *batch) restoreSession(saved *session.Session) {
	e := b.findSession(saved.Key.Hash)
	if e == nil {
		e = b.addSession(saved.Key)
	}
	s := &e.Value.state
	s.Session, e.Value.stored = *saved, true
	s.restored(saved.Own.Version, b.g.options.Shared)
	b.sessionShard.Touch(e, b.tierOf(saved), b.now)
	b.sessionShard.markChanged(e, forPeers)
}

func (b *batch) restoreTrace(saved *session.Trace, age time.Duration) {
	e := b.findTrace(saved.ID, session.HashTrace(saved.ID))
	if e == nil {
		e = b.addTrace(saved.ID, saved.Scope)
	}
	t := &e.Value.state
	t.Trace, e.Value.stored = *saved, true
	if int64(age) >= quietAfter {
		_, t.unnamed = t.Unnamed()
	}
	b.fitSpans(e)
}
