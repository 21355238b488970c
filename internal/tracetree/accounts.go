package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Label is an attribute that some budget is kept by.
type Label struct{ Name, Value string }

// Labels is never changed. A nil one is empty.
type Labels []Label

// Get returns a label's value, or the empty string.
func (l *Labels) Get(name string) string {
	for _, label := range l.list() {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}

func (l *Labels) list() Labels {
	if l == nil {
		return nil
	}
	return *l
}

// NewLabels returns an empty list with room for one, which is mostly all, in a single piece of memory.
func NewLabels() *Labels {
	both := new(struct {
		labels Labels
		first  [1]Label
	})
	both.labels = both.first[:0]
	return &both.labels
}

// over returns l with those of the outer labels that it lacks, which is l itself if there are none.
func (l *Labels) over(outer *Labels) *Labels {
	if l == nil || l == outer {
		return outer
	} else if outer == nil {
		return l
	}
	for _, label := range *outer {
		if l.Get(label.Name) == "" {
			l = new(append(slices.Clip(*l), label))
		}
	}
	return l
}

// Account says which budgets a call counts in. It is never changed.
type Account struct {
	Service string
	// Labels are the call's and its ancestors', the nearest first, and Resource its resource's.
	// Root has the trace's root's, which is above the call even if a span between them never comes.
	Labels, Root, Resource *Labels
	// End is when the call ended.
	End int64
}

// Get returns the value of an attribute, or the empty string.
func (a *Account) Get(name string) string {
	if value := a.Labels.Get(name); value != "" {
		return value
	}
	return cmp.Or(a.Root.Get(name), a.Resource.Get(name))
}

// SameKeys is true only if the two have the same attributes. It does not look into their labels.
func (a *Account) SameKeys(b *Account) bool {
	return a.Labels == b.Labels && a.Root == b.Root && a.Resource == b.Resource && a.Service == b.Service
}

// awaitingLabels is a charged call, and the ancestor that it waited on when it was last looked at.
type awaitingLabels struct{ call, top Ref }

// setAccount gives a call an account, and its group too.
func (t *Tree) setAccount(call Ref, g *Group, account Account) {
	// A list of one is mostly all that the group and its session keep, and they find it faster in the same piece of memory.
	both := &struct {
		list    [1]*Account
		account Account
	}{account: account}
	both.list[0] = &both.account
	t.edit(call).Account, g.Accounts = both.list[0], g.Accounts.Join(both.list[:])
}

// openAccount lets the span in hand be charged.
func (b *Builder) openAccount(span *Span, p *path, g *Group) {
	b.setAccount(span.node, g, Account{span.Origin.Service, p.labels, b.Nodes[b.Root].Labels, span.Origin.Labels, span.End})
	if p.top != 0 {
		b.unlabelled = append(b.unlabelled, awaitingLabels{span.node, p.top})
	}
}

func (t *Tree) accountOf(n Ref) *Account { return t.Nodes[n].Account }

func (b *Builder) charge(n Ref, totals pricing.Totals) {
	if account := b.accountOf(n); account != nil && totals != (pricing.Totals{}) {
		charged := b.chargings.Add()
		charged.Account, charged.Span, charged.Totals = account, b.spanRef(n), totals
		b.emit(nil, charged)
	}
}

// relabel moves charges to the accounts that new ancestors have named.
func (b *Builder) relabel() {
	if len(b.adopted) == 0 && !b.rooted {
		return
	}
	root := b.Nodes[b.Root].Labels
	for i := range b.unlabelled {
		waiting := &b.unlabelled[i]
		if !b.Nodes[waiting.top].is(arrived) && !b.rooted {
			continue
		}
		above, old := b.above(waiting.top), b.accountOf(waiting.call)
		waiting.top = above.top
		if labels := old.Labels.over(above.labels); labels != old.Labels || b.rooted && root != nil {
			counted := b.Nodes[waiting.call].tally().Totals
			b.charge(waiting.call, pricing.Totals{}.Minus(counted))
			g := new(Group)
			if at := b.findGroup(new(b.resolve(waiting.call))); at >= 0 {
				g = &b.Groups[at]
			}
			b.setAccount(waiting.call, g, Account{old.Service, labels, root, old.Resource, old.End})
			b.charge(waiting.call, counted)
			// Forgetting the context has the session told again.
			g.context, b.reshaped = Context{}, true
		}
	}
	if b.unlabelled = slices.DeleteFunc(b.unlabelled, func(w awaitingLabels) bool { return w.top == 0 }); len(b.unlabelled) == 0 {
		b.unlabelled = nil
	}
}
