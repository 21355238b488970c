package spend

import "iter"

// History is the days of all services. A record is good only until the function that is given it returns.
type History interface {
	// Read calls use if there is such a record.
	Read(id ID, use func(*Record))
	// All yields every record, in no order.
	All() iter.Seq[*Record]
}

// Memory is a History for one collector that has no other use for a table.
type Memory map[ID]*Record

// Read implements History.
func (m Memory) Read(id ID, use func(*Record)) {
	if r := m[id]; r != nil {
		use(r)
	}
}

// All implements History.
func (m Memory) All() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, r := range m {
			if !yield(r) {
				return
			}
		}
	}
}

// Own returns the data of a record, which is made if need be.
func (m Memory) Own(id ID) *Data {
	if m[id] == nil {
		m[id] = &Record{ID: id}
	}
	return &m[id].Own.Data
}

// Add takes in calls.
func (m Memory) Add(c *Calls) {
	m.Own(c.ID()).Add(c)
	m[c.ID()].Own.Totals.Add(c.Totals)
}

// readRecent calls use with each collector's part of a service's days, from first to last.
func readRecent(history History, service string, first, last Day, use func(*Recent)) {
	for day := first; day <= last; day++ {
		history.Read(ID{service, day}, func(r *Record) {
			for part := range r.Parts() {
				if part.Data.Recent != nil {
					use(part.Data.Recent)
				}
			}
		})
	}
}
