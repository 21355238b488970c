package names

const (
	// SessionHeader is RunGuard's own header for a session's id.
	SessionHeader = "X-RunGuard-Session"
	// ScopeHeader has the values of session.scope, joined as by Join.
	ScopeHeader = "X-RunGuard-Scope"
)

// SessionHeaders are RunGuard's own, and those of Claude Code, LiteLLM and Envoy AI Gateway, whose spans have the same id.
var SessionHeaders = []string{SessionHeader, "X-Claude-Code-Session-Id", "X-LiteLLM-Session-Id", "Agent-Session-Id"}
