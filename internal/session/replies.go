package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Progress returns what all parts remember of the replies, for reading only.
func (s Session) Progress() *detect.Progress {
	if !slices.ContainsFunc(s.Others, func(p *state.Part[Data]) bool { return p.Data.Progress.Since != 0 || len(p.Data.Progress.Replies) > 0 }) {
		return &s.Own.Data.Progress
	}
	var parts []*detect.Progress
	for part := range s.Parts() {
		parts = append(parts, &part.Data.Progress)
	}
	return detect.Merged(parts...)
}

func (s Session) replied(c *tracetree.Replied, news *News) {
	own := &s.Own.Data
	if c.Task != 0 {
		own.Progress.Task = c.Task
	}
	own.Progress.AddReply(&c.Reply)
	// The time that the closing answer took is no pause between this turn's last call and the next turn's first.
	if last := len(own.Calls) - 1; last >= 0 && !c.AskedForTools && own.Calls[last].Span.Trace == c.Span.Trace && own.Calls[last].ReplyEnd != 0 {
		own.Calls[last].ReplyEnd += c.End - c.Start
	}
	s.tellOfReplies(c.Agent, c.End, news)
}

func (s Session) tellOfReplies(agent string, time int64, news *News) {
	news.tell(detect.NewReplies, agent, time).Progress = s.Progress()
}

func (s Session) receiveReplies(replies []detect.Reply, news *News) {
	for i := range replies {
		s.Own.Data.Progress.AddReply(&replies[i])
	}
	if len(replies) > 0 {
		s.tellOfReplies("", replies[len(replies)-1].End, news)
	}
}

// TrimReplies gives up the room of replies that were only kept in case they moved. It is for the end of a turn.
func (s Session) TrimReplies(settings *detect.Config) {
	streak := s.Progress().Streak(settings)
	s.Own.Data.Progress.Trim(settings, &streak, true)
}
