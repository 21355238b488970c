package hooks

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/provider"
)

// maxStepBytes keeps a step's arguments and results within what the gate takes in one post.
const maxStepBytes = 4 << 20

// stepAfter returns the calls of the last reply that a history has results for, as having run since that reply.
func stepAfter(earlier *answer, h *provider.History, now time.Time) step {
	asked := callsIn(h.Reply)
	quoted := len(asked) > 0
	if !quoted {
		// The provider keeps the history, or the agent shows the model its calls as prose.
		asked = earlier.calls
	}
	if len(asked) == 0 {
		return step{}
	}
	s := step{start: earlier.start, end: earlier.end, heard: earlier.heard}
	// Some providers number each reply's calls from zero, so the ids alone would not tell replies apart.
	s.id = earlier.run.with(asked[0].id, strconv.Itoa(h.Replies))
	if earlier.session != "" {
		s.id = s.id.with(strconv.FormatInt(earlier.start.UnixNano(), 10))
	}
	results := slices.DeleteFunc(slices.Clone(h.News), func(p provider.Part) bool { return !isResult(p) })
	limit := maxStepBytes / (2 * len(asked))
	prose := ""
	if !quoted && len(results) == 0 {
		prose = wordsIn(h.News, limit)
	}
	for _, a := range asked {
		c := call{id: a.id, tool: a.tool, arguments: a.arguments, start: earlier.end, end: now}
		switch at := resultFor(a.id, results); {
		case at >= 0:
			c.result, c.failed = results[at].Text(), results[at].Failed
			results = slices.Delete(results, at, at+1)
		case prose != "":
			c.result = strings.ReplaceAll(prose, a.id, "")
		default:
			continue
		}
		c.undoClaudeCode()
		c.undoCodex()
		c.arguments, c.result = provider.Shorten(c.arguments, limit), provider.Shorten(c.result, limit)
		s.calls = append(s.calls, c)
	}
	return s
}

// undoCodex takes out the random id that opens a command's result. One of digits alone would pass for news.
func (c *call) undoCodex() {
	if strings.HasPrefix(c.result, "Chunk ID: ") {
		_, c.result, _ = strings.Cut(c.result, "\n")
	}
}

func isResult(p provider.Part) bool { return p.Kind == provider.ResultPart }

func callsIn(reply []provider.Part) (calls []askedCall) {
	for i := range reply {
		if p := &reply[i]; p.Kind == provider.CallPart && len(calls) < maxCalls {
			calls = append(calls, askedCall{p.ID(), p.Name(), p.Text()})
		}
	}
	return calls
}

func wordsIn(parts []provider.Part, limit int) string {
	words := provider.Text{Limit: limit}
	for i := range parts {
		words.Add(parts[i].Text())
	}
	return words.String()
}

// resultFor goes by place where either has no id.
func resultFor(id string, results []provider.Part) int {
	return slices.IndexFunc(results, func(result provider.Part) bool { return id == "" || result.ID() == "" || result.ID() == id })
}
