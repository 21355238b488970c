package budget

// AsItWas is Balance for a period that has ended. A record knows the limit that it came near
// or was given, so a later config does not change it. Any other is held against today's.
func (b *Budget) AsItWas(r *Record) Balance {
	balance, all := b.Balance(r), joined(r)
	limit := max(all.Raised, all.Near, all.Spent, all.Short)
	if limit == 0 || limit == balance.Limit {
		return balance
	}
	was := Standing{Cost: r.Cost(), Limit: limit, near: b.limitOf(limit).near, stopped: all.Stopped == limit}
	balance.Limit, balance.Raised, balance.Level = limit, all.Raised == limit, was.Level()
	balance.Stopped = was.stopped && was.Cost < limit
	return balance
}
