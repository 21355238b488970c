package api

import (
	"cmp"
	"math"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// search finds what was typed in any case, with or without accents, and whatever was copied along with it.
type search struct {
	// folded is all that was typed, and bare is that without the quotes and punctuation around it.
	folded, bare string
	// stored is the whole as the engine spells it, which cuts a long name.
	stored string
}

func newSearch(typed, stored string) search {
	folded := fold(typed)
	bare := strings.TrimFunc(folded, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Terminal_Punctuation) || strings.ContainsRune("`()", r)
	})
	return search{folded, cmp.Or(bare, folded), stored}
}

func (a Admin) search(typed string) search { return newSearch(typed, a.Guard.KeyOf("", typed).ID) }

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
	return f.bare == "" || name == f.stored || strings.Contains(fold(name), f.bare)
}

// first moves a match of the whole name to the top of its list, the more exact the higher.
func (f search) first(name string, p position) position {
	switch {
	case f.bare == "":
	case name == f.stored:
		p.Value = math.MaxInt64
	case fold(name) == f.folded:
		p.Value = math.MaxInt64 - 1
	case fold(name) == f.bare:
		p.Value = math.MaxInt64 - 2
	}
	return p
}
