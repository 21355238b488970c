package session

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Ledger is the world around a Trace: the sessions that it posts to, and the rules that judge them.
type Ledger interface {
	// Lock returns the session, which it makes if need be. Only one is locked at a time.
	Lock(*Key) *Session
	Unlock(*Session)
	// Judge runs the rules on a locked session. It keeps nothing of the evidence.
	Judge(*Session, *detect.Evidence)
	Scratch() *Scratch
	// Windows returns how many tool calls a run and a session keep.
	Windows() (run, session int)
	// Budget returns what a locked session may spend.
	Budget(*Session) pricing.Nanos
	// TurnEnded tells of a turn of a locked session that began at start, in span time.
	TurnEnded(s *Session, start int64)
	// ToolCalled tells of a call, once.
	ToolCalled(call *detect.Call, origin *Origin, session *Key)
	// FailureMoved tells that a failed call turns out to belong to another session.
	FailureMoved(call *detect.Call, service string, session *Key)
	// Link returns an ordinary span that came before any agent span asked for it.
	Link(span detect.SpanRef) (parent uint64, key *Key, found bool)
}

// Scratch is memory for what is passed to a Ledger, which would otherwise be allocated for every span.
type Scratch struct {
	evidence detect.Evidence
	call     detect.Call
	steps    [namedRuns]detect.Step
	streaks  []streak
	failures []detect.Failure
}

func judge(l Ledger, s *Session, evidence detect.Evidence) {
	held := &l.Scratch().evidence
	*held = evidence
	l.Judge(s, held)
}
