package genai

// codex is OpenAI's Codex. The span with a call's usage has nothing else: the model and the session are on its ancestors.
var codex = dialect{
	keys:        map[field][]string{requestModel: {"model"}},
	sessionKeys: []string{"conversation.id"},
}
