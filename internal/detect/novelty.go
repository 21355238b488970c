package detect

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
)

// maxNovelty is the share of new words up to which a reply says nothing new.
const maxNovelty = 0.15

// novelty is what a reply brought. A reply is as new as the newest thing in it.
type novelty uint8

const (
	stale novelty = iota
	near
	// unseen is for a call that has been made before, when what came back was not recorded.
	unseen
	// unknown is for anything else that was not recorded, or has not come yet.
	unknown
	fresh
)

func (p *Progress) noveltyOf(i int, c *Config) novelty {
	r := &p.Replies[i]
	earlier := &past{Marks: p.Marks, Replies: p.Replies[:i], Until: r.Start}
	switch {
	case r.Failed:
		return stale
	case len(r.Calls) == 0 && r.Text != nil:
		if earlier.knowsInput(r) && (earlier.knows(r.Text.CutAt) || earlier.knows(r.Text.Said) || p.saysNothingNew(i)) {
			return stale
		}
		return fresh
	}
	level := earlier.noveltyOfCalls(r, &c.ToolStorm)
	if level != fresh {
		level = max(level, earlier.noveltyOfHeard(r))
	}
	if level == fresh && earlier.knows(r.Target) {
		// Only an id is new. What the call gave is no news if it is a mere "ok", or the same page once more.
		switch {
		case len(r.Calls) == 0:
			return unknown
		case r.Calls[0].Says == genai.SaysOK || i > 0 && p.Replies[i-1].Target == r.Target:
			return near
		}
	}
	return level
}

func (p *past) noveltyOfCalls(r *Reply, c *ToolStormConfig) novelty {
	if len(r.Calls) == 0 {
		return unknown
	}
	level := stale
	for i := range r.Calls {
		call := &r.Calls[i]
		switch allowed := c.allowed(call.Tool); {
		case call.Near == 0:
			level = unknown
		case p.knowsOften(call.Same, allowed):
		case !p.knowsOften(call.Near, allowed) && !p.knowsOften(call.Result, allowed):
			return fresh
		case call.isUnseen():
			level = max(level, unseen)
		default:
			level = max(level, near)
		}
	}
	return level
}

func (p *past) noveltyOfHeard(r *Reply) novelty {
	level := stale
	if r.Withheld {
		level = unseen
	}
	switch {
	case r.Heard.Masked == 0 || p.knows(r.Heard.Masked):
		return level
	case p.knows(r.Heard.Digitless):
		return max(level, near)
	}
	return fresh
}

func (p *Progress) saysNothingNew(i int) bool {
	var buffer [rememberedTexts]*genai.Sketch
	others, r := buffer[:0], &p.Replies[i]
	for j := i - 1; j >= 0 && len(others) < rememberedTexts; j-- {
		if o := &p.Replies[j]; o.Text != nil && o.End <= r.Start {
			others = append(others, &o.Text.Words)
		}
	}
	for j := len(p.Texts) - 1; j >= 0 && len(others) < rememberedTexts; j-- {
		others = append(others, &p.Texts[j])
	}
	return r.Text.Words.Novelty(others) <= maxNovelty
}

// past is what a session had seen by a time.
type past struct {
	Marks   []genai.Mark
	Replies []Reply
	Until   int64
}

func (p *past) knows(mark genai.Mark) bool { return p.knowsOften(mark, 1) }

// knowsInput reports whether a reply in words was given only what had been given or said before.
func (p *past) knowsInput(r *Reply) bool {
	isNew := func(mark genai.Mark) bool { return mark != 0 && !p.knows(mark) }
	return !slices.ContainsFunc(r.Text.Inputs[:], isNew) || p.knows(r.Wrapping)
}

func (p *past) knowsOften(mark genai.Mark, times int) bool {
	if mark == 0 {
		return false
	}
	for i := len(p.Replies) - 1; i >= 0 && times > 0; i-- {
		if r := &p.Replies[i]; r.End <= p.Until && r.has(mark) {
			times--
		}
	}
	for rest := p.Marks; times > 0; times-- {
		at := slices.Index(rest, mark)
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

func (r *Reply) has(mark genai.Mark) bool {
	for i := range r.Calls {
		if d := &r.Calls[i]; d.Same == mark || d.Near == mark || d.Result == mark {
			return true
		}
	}
	return r.Heard.Masked == mark || r.Heard.Digitless == mark || r.Target == mark || r.Wrapping == mark ||
		r.Text != nil && (r.Text.Said == mark || r.Text.CutAt == mark || slices.Contains(r.Text.Inputs[:], mark))
}
