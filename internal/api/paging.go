package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"weak"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// A listing's order is kept this long for its later pages, so that paging through it sorts it once.
	orderLifetime = 30 * time.Second
	keptOrders    = 4
)

// cursor is where a page ended. Unlike an offset, it survives rows expiring.
type cursor struct {
	Sort string `json:"o"`
	position
}

func (c cursor) String() string {
	// Strings and integers always encode.
	encoded, _ := json.Marshal(c)
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// pageRequest is the parameters of any listing.
type pageRequest struct {
	url.Values
	sort  string
	limit int
	after *position
}

// parsePage refuses what it does not know, or a script that misspelt a filter would act on every row. The first sort is the default.
func parsePage(query string, sorts []string, filters ...string) (*pageRequest, error) {
	p, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("the query cannot be read: %w", err)
	}
	known := slices.Concat(filters, []string{"sort", "limit", "cursor"})
	for name, values := range p {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not one of the parameters %s", name, strings.Join(known, ", "))
		}
		if len(values) > 1 {
			return nil, fmt.Errorf("%s may be given only once", name)
		}
	}
	request := &pageRequest{Values: p, sort: cmp.Or(p.Get("sort"), sorts[0]), limit: defaultPageSize}
	if !slices.Contains(sorts, request.sort) {
		return nil, fmt.Errorf("sort must be one of %s, not %q", strings.Join(sorts, ", "), request.sort)
	}
	if text := p.Get("limit"); text != "" {
		if request.limit, err = strconv.Atoi(text); err != nil || request.limit < 1 || request.limit > maxPageSize {
			return nil, fmt.Errorf("limit must be between 1 and %d, not %q", maxPageSize, text)
		}
	}
	if text := p.Get("cursor"); text != "" {
		var c cursor
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		if err != nil || json.Unmarshal(decoded, &c) != nil || c.Sort != request.sort {
			return nil, errors.New("cursor must be the next_cursor of a page with the same sort")
		}
		request.after = &c.position
	}
	p.Del("cursor")
	return request, nil
}

// lets reports whether a row passes a filter, which it does if that was not given.
func (r *pageRequest) lets(filter, value string) bool {
	return r.Get(filter) == "" || r.Get(filter) == value
}

// paging is what every page says beside its rows.
type paging struct {
	// Total counts the rows that pass the filter, on all pages.
	Total      int    `json:"total"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// pager keeps the order of the listings that are being paged through. Rows are looked up afresh by their Key.
type pager[Key any] struct {
	mu     sync.Mutex
	orders []*keptOrder[Key]
}

type keptOrder[Key any] struct {
	query string
	rows  []placed[Key]
}

type placed[Key any] struct {
	position
	key Key
}

// page returns the keys of one page of rows.
func (p *pager[Key]) page(r *pageRequest, rows iter.Seq2[position, Key]) (keys []Key, more paging) {
	order := p.find(r)
	if order == nil {
		order = &keptOrder[Key]{query: r.Encode()}
		for at, key := range rows {
			order.rows = append(order.rows, placed[Key]{at, key})
		}
		slices.SortFunc(order.rows, func(a, b placed[Key]) int { return a.compare(b.position) })
		if len(order.rows) > r.limit {
			p.keep(order)
		}
	}
	rest := order.rows
	if r.after != nil {
		at, found := slices.BinarySearchFunc(rest, *r.after, func(row placed[Key], after position) int { return row.compare(after) })
		rest = rest[at:]
		if found {
			rest = rest[1:]
		}
	}
	more.Total = len(order.rows)
	if len(rest) > r.limit {
		rest = rest[:r.limit]
		more.NextCursor = cursor{r.sort, rest[r.limit-1].position}.String()
	}
	for _, row := range rest {
		keys = append(keys, row.key)
	}
	return keys, more
}

// find returns nil for a first page, which is always up to date.
func (p *pager[Key]) find(r *pageRequest) *keptOrder[Key] {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, order := range slices.Backward(p.orders) {
		if r.after != nil && order.query == r.Encode() {
			return order
		}
	}
	return nil
}

func (p *pager[Key]) keep(order *keptOrder[Key]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.orders = append(slices.Delete(p.orders, 0, max(0, len(p.orders)+1-keptOrders)), order)
	held := weak.Make(order)
	time.AfterFunc(orderLifetime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.orders = slices.DeleteFunc(p.orders, func(o *keptOrder[Key]) bool { return o == held.Value() })
	})
}
