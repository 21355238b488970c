package genai

import "sync"

const (
	// ProxyScope is the scope of the spans that the proxy makes of model calls.
	ProxyScope = "runguard.proxy"
	// GuessedSessionKey holds a session id that RunGuard made up for a conversation. It ranks after every other.
	GuessedSessionKey = "runguard.proxy.session.id"
	// UnreadKey says why the proxy passed a call on without reading it.
	UnreadKey = "runguard.proxy.unread"
)

var unreadByProxy = newField()

// proxySpans must be the last dialect that has session keys. The proxy tells of tool calls as hooks do.
var proxySpans = dialect{
	scopes:      []string{ProxyScope},
	traits:      always(toolSpans),
	keys:        map[field][]string{unreadByProxy: {UnreadKey}},
	sessionKeys: []string{GuessedSessionKey},
	marks:       setOf(unreadByProxy),
	refine:      func(r *reading) { r.Unread = r.has(unreadByProxy) },
}

var everyKey = sync.OnceValue(func() *Reader { return NewReader(nil) })

// Describes reports whether an attribute of this name says something about its span, such as what it cost.
func Describes(name string) bool {
	k := *everyKey().keys.slot(name)
	return k != nil && k.field != noField
}
