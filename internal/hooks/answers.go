package hooks

import (
	"slices"
	"time"
)

// maxAlike bounds the conversations with one history that wait to be continued.
const maxAlike = 1024

// answer is what is kept of a model's reply for the request that continues it. It holds none of its words.
type answer struct {
	session, sameAs string
	guessed         bool
	run             key
	began           time.Time
	start, end      time.Time
	// heard digests what the user said just before the reply, and said its start.
	heard, said key
	// calls have digests for arguments.
	calls []askedCall
	// pending is set while the provider is still making the reply, in the background.
	pending bool

	// continued is under the lock of answers.
	continued bool
}

type askedCall struct{ id, tool, arguments string }

// mark is something by which a request shows which answer it continues: an id, or a history. Strangers may have the
// same, so each answer is continued by one of them.
type mark struct {
	waiting []*answer
	// taken is the last answer to be continued. After a mark that is only a history, it is for the retries of request takenBy.
	taken   *answer
	takenBy key
}

type answers struct{ memory[*mark] }

func (a *answers) add(added *answer, marks []key) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, k := range marks {
		m, found := a.find(k)
		if !found {
			m = &mark{}
		}
		m.waiting = slices.DeleteFunc(m.waiting, func(o *answer) bool { return o.continued })
		m.waiting = append(m.waiting[max(0, len(m.waiting)+1-maxAlike):], added)
		// A large answer takes the room of several.
		a.store(k, m, len(added.calls)/len(marks)+max(1, len(m.waiting)/64))
	}
}

// take returns the answer that a request continues, or nil. Of several it prefers the newest that said what the request quotes.
func (a *answers) take(k, request key, said func() key) *answer {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	m, found := a.find(k)
	if !found {
		return nil
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(o *answer) bool { return o.continued })
	if len(m.waiting) == 0 {
		return m.takenAgain(request)
	}
	m.taken, m.takenBy = m.waiting[len(m.waiting)-1], request
	if len(m.waiting) > 1 {
		quoted := said()
		for _, o := range m.waiting {
			if o.said == quoted {
				m.taken = o
			}
		}
	}
	m.taken.continued = true
	return m.taken
}

func (m *mark) takenAgain(request key) *answer {
	if m.takenBy != request {
		return nil
	}
	return m.taken
}

// settle says that a request has been answered, so that another like it is no retry.
func (a *answers) settle(k, request key) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	m, found := a.find(k)
	if found && m.takenBy == request {
		m.taken = nil
	}
}
