package pricing

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// tableJSON is written by `make prices`. NOTICE credits its source.
//
//go:embed table.json
var tableJSON []byte

var builtIn = sync.OnceValue(func() *table {
	t, err := parseTable(tableJSON)
	if err != nil {
		panic(fmt.Sprintf("the embedded price table is corrupt: %v", err))
	}
	return t
})

// TableDate returns the day of the built-in prices, as YYYY-MM-DD.
func TableDate() string { return builtIn().Date }

// loadTable reads a table's file. Without a path it returns the built-in one.
func loadTable(path string) (*table, error) {
	if path == "" {
		return builtIn(), nil
	}
	data, err := os.ReadFile(path) //nolint:gosec // The operator names it.
	if err != nil {
		return nil, fmt.Errorf("table: %w", err)
	}
	t, err := parseTable(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("table: %s is not a table.json as `make prices` writes it: %w", path, err)
	}
	return t, nil
}

// table is a list of prices. It never changes once parsed.
type table struct {
	Source    string      `json:"source"`
	Date      string      `json:"date"`
	Providers []*provider `json:"providers"`
	Models    []*model    `json:"models"`

	unix int64 // Date, in Unix seconds
	byID map[string]*provider
	// families are worked out when a model is first found missing.
	families func() map[family][]member
}

type provider struct {
	ID string `json:"id"`
	// Called matches other names of the provider, and Makes the names of its own models.
	Called matcher `json:"called"`
	Makes  matcher `json:"makes"`
	// Resells names the providers whose prices hold here for models that this one does not list.
	Resells []string `json:"resells"`

	byName    map[string]*model
	patterned []*model
	resold    []*provider
}

type model struct {
	matcher
	tariff
	Provider string `json:"provider"`
	ID       string `json:"id"`
	// Rerouted is the Unix second from which the Gemini API serves, and bills, another model under this name.
	Rerouted int64 `json:"rerouted"`

	rank int // of two models that match a name, the lower wins
}

// matcher accepts a name that is among Names or fits any of Patterns.
type matcher struct {
	Names    []string  `json:"names"`
	Patterns []pattern `json:"patterns"`
}

// pattern is a set of conditions that must all hold.
type pattern struct {
	Prefix   string         `json:"prefix"`
	Suffix   string         `json:"suffix"`
	Contains []string       `json:"contains"`
	Regexp   *regexp.Regexp `json:"regexp"`
	Unless   *regexp.Regexp `json:"unless"`
}

func parseTable(data []byte) (*table, error) {
	t := &table{byID: map[string]*provider{}}
	if err := json.Unmarshal(data, t); err != nil {
		return nil, err
	}
	if len(t.Models) == 0 || slices.Contains(t.Models, nil) || slices.Contains(t.Providers, nil) {
		return nil, errors.New("it lacks models or providers")
	}
	day, err := time.Parse(time.DateOnly, t.Date)
	if err != nil {
		return nil, err
	}
	t.unix = day.Unix()
	for _, p := range t.Providers {
		p.byName = map[string]*model{}
		t.byID[p.ID] = p
	}
	for _, p := range t.Providers {
		for _, id := range p.Resells {
			if t.byID[id] == nil {
				return nil, fmt.Errorf("%s resells %q, which is not among its providers", p.ID, id)
			}
			p.resold = append(p.resold, t.byID[id])
		}
	}
	for rank, m := range t.Models {
		if t.byID[m.Provider] == nil || !m.sensible() {
			return nil, fmt.Errorf("the model %q of %q has an unknown provider or a senseless price", m.ID, m.Provider)
		}
		m.rank = rank
		t.byID[m.Provider].add(m)
	}
	t.families = sync.OnceValue(t.sortIntoFamilies)
	return t, nil
}

func (p *provider) add(m *model) {
	for _, name := range m.Names {
		if p.byName[name] == nil {
			p.byName[name] = m
		}
	}
	if len(m.Patterns) > 0 {
		p.patterned = append(p.patterned, m)
	}
}

// find returns the model that the provider sells under this name, or nil. A nil provider sells nothing.
func (p *provider) find(name string) *model {
	if p == nil {
		return nil
	}
	m := p.findSpelled(name)
	if m == nil {
		if dashed := withDashedDate(name); dashed != name {
			m = p.findSpelled(dashed)
		}
	}
	return m
}

func (p *provider) findSpelled(name string) *model {
	m := p.findOwn(name)
	for i := 0; m == nil && i < len(p.resold); i++ {
		m = p.resold[i].findOwn(name)
	}
	return m
}

func (p *provider) findOwn(name string) *model {
	exact := p.byName[name]
	for _, m := range p.patterned {
		if exact != nil && m.rank >= exact.rank {
			break
		}
		if m.fits(name) {
			return m
		}
	}
	return exact
}

func (m *matcher) accepts(name string) bool {
	return slices.Contains(m.Names, name) || m.fits(name)
}

func (m *matcher) fits(name string) bool {
	for i := range m.Patterns {
		if m.Patterns[i].fits(name) {
			return true
		}
	}
	return false
}

func (p *pattern) fits(name string) bool {
	if !strings.HasPrefix(name, p.Prefix) || !strings.HasSuffix(name, p.Suffix) {
		return false
	}
	for _, part := range p.Contains {
		if !strings.Contains(name, part) {
			return false
		}
	}
	return (p.Regexp == nil || p.Regexp.MatchString(name)) && (p.Unless == nil || !p.Unless.MatchString(name))
}
