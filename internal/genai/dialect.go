package genai

// dialects lists every dialect. Where two give a key for the same field, the
// earlier one's wins, and their hooks run in this order.
var dialects = []*dialect{
	&runGuard,
	&hookSpans,
	&conventions,
	&pydanticAI,
	&vercel,
	&mastra,
	&openInference,
	&langChain,
	&llamaIndex,
	&traceloop,
	&openAIAgents,
	&googleADK,
	&strands,
	&agentFramework,
	&anthropicSDK,
	&claudeCode,
	&geminiCLI,
	&codex,
	&liteLLM,
	&botocore,
	&springAI,
	&genkit,
	&anyAgent,
	&mcp,
	&logfire,
	&proxySpans,
	&unread,
}

// dialect is what one framework or instrumentation does in its own way.
type dialect struct {
	// scopes are the names of its instrumentation scopes.
	scopes []string
	// claims tells its spans in a file whose format has no scopes. It runs before refine.
	claims func(*reading) bool
	// traits returns what holds for every span of those scopes.
	traits func(version string) traits
	// keys gives its attribute names for each field, best first.
	keys map[field][]string
	// sessionKeys rank after the configured ones.
	sessionKeys []string
	// rejections are its ways of telling a model that a reply failed validation.
	rejections []rejection
	// marks are the fields that give its spans away, whatever their scope.
	marks fieldSet
	// refine corrects the reading of a span that has one of the marks or scopes.
	// It runs once the operation name has set the kind, before anything else is read.
	refine func(*reading)
}

// traits are shortcuts that a scope allows. Without them a span is still read, at more cost.
type traits uint8

const (
	// toolSpans: every tool that runs gets a span.
	toolSpans traits = 1 << iota
	// groupedResults: the results for one reply share a message.
	groupedResults
	// rejectionSpans: a call whose arguments fail validation gets a span too.
	rejectionSpans
)

func always(t traits) func(string) traits { return func(string) traits { return t } }

// field is something a span may say, under any of several attribute names.
type field uint8

// The fields that dialects share. A dialect gets its own from newField.
const (
	operation field = iota
	agentName
	provider
	requestModel
	responseModel
	inputTokens
	outputTokens
	totalTokens
	reasoningTokens
	cacheReadTokens
	cacheWriteTokens
	cacheHourTokens
	usageObject
	cost
	serviceTier
	speed
	responseID
	firstChunk
	finishReasons
	instructions
	inputMessages
	outputMessages
	toolName
	toolCallID
	toolArguments
	toolResult
	errorType
	errorMessage
	sharedFields
)

const noField field = 0xff

// maxFields is how many a fieldSet holds.
const maxFields = 128

var fieldCount = sharedFields

// newField is for package-level variables only.
func newField() field {
	if fieldCount == maxFields {
		panic("genai: more fields than a fieldSet holds")
	}
	fieldCount++
	return fieldCount - 1
}

// fieldSet has a bit for each field.
type fieldSet [2]uint64

func setOf(fields ...field) (set fieldSet) {
	for _, f := range fields {
		set.add(f)
	}
	return set
}

func (s *fieldSet) has(f field) bool { return s[f/64%2]&(1<<(f%64)) != 0 }
func (s *fieldSet) add(f field)      { s[f/64%2] |= 1 << (f % 64) }
func (s *fieldSet) remove(f field)   { s[f/64%2] &^= 1 << (f % 64) }

func (s *fieldSet) overlaps(other *fieldSet) bool { return s[0]&other[0]|s[1]&other[1] != 0 }
