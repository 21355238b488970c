package api

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/otel-runguard/runguard/internal/names"
)

// search finds what was typed in any case, with or without accents, and whatever was copied along with it.
type search struct {
	// folded is all that was typed, and bare is that without the quotes and punctuation around it.
	folded, bare string
	// stored is the whole as the engine would keep it as a session's id and as each budget's key, since it cuts long ones.
	stored []string
}

func (a Admin) search(typed string) search {
	stored := []string{a.Guard.KeyOf("", typed).ID}
	for _, b := range a.Guard.Budgets() {
		stored = append(stored, cmp.Or(names.Unescaped(b.Spell(typed)), typed))
	}
	folded := fold(typed)
	bare := strings.TrimFunc(folded, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Terminal_Punctuation) || strings.ContainsRune("`()", r)
	})
	return search{folded, cmp.Or(bare, folded), stored}
}

func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
}

// in is true of every name if nothing was typed.
func (f search) in(name string) bool {
	return f.bare == "" || slices.Contains(f.stored, name) || strings.Contains(fold(name), f.bare)
}

// first moves a match of the whole name to the top of its list, the more exact the higher.
func (f search) first(name string, p position) position {
	switch {
	case f.bare == "":
	case slices.Contains(f.stored, name):
		p.Value = math.MaxInt64
	case fold(name) == f.folded:
		p.Value = math.MaxInt64 - 1
	case fold(name) == f.bare:
		p.Value = math.MaxInt64 - 2
	}
	return p
}
