package names

// SessionHeaders are RunGuard's own, and those of Claude Code, LiteLLM, Envoy AI Gateway and Codex, whose spans have the same id.
var SessionHeaders = []string{"X-Runguard-Session", "X-Claude-Code-Session-Id", "X-Litellm-Session-Id", "Agent-Session-Id", "Session-Id"}
