package genai

import "sync"

const (
	// ProxyScope is the scope of the spans that the proxy makes of model calls.
	ProxyScope = "runguard.proxy"
	// GuessedSessionKey holds a session id that RunGuard made up for a conversation.
	GuessedSessionKey = "runguard.proxy.session.id"
	// GuessedRank is its rank: after every id that an app gives, and before a trace's.
	GuessedRank = noRank - 1
	// UnreadKey says why the proxy or a client let a call pass without reading it.
	UnreadKey = "runguard.unread"
)

var (
	unreadByProxy  = newField()
	guessedSession = newField()
)

// proxySpans are model calls. The proxy tells of tool calls as hooks do.
var proxySpans = dialect{
	scopes: []string{ProxyScope},
	traits: always(toolSpans),
	keys:   map[field][]string{unreadByProxy: {UnreadKey}, guessedSession: {GuessedSessionKey}},
	marks:  setOf(unreadByProxy),
	refine: func(r *reading) {
		r.Unread, r.Proxied, r.GuessedSession = r.has(unreadByProxy), r.inScope, r.has(guessedSession)
	},
}

var everyKey = sync.OnceValue(func() *Reader { return NewReader(nil) })

// Describes reports whether an attribute of this name says something about its span, such as what it cost.
func Describes(name string) bool {
	k := *everyKey().keys.slot(name)
	return k != nil && k.field != noField
}
