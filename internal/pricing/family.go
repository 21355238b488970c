package pricing

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// version is a model's major and minor number.
type version [2]int

func (v version) compare(o version) int { return slices.Compare(v[:], o[:]) }

// lineage is a model's name taken apart: claude-3-5-sonnet is version 3.5 of the words claude and sonnet.
type lineage struct {
	words   []string
	version version
	// stem counts the words before the version.
	stem int
}

// family is a seller's models whose names have the same words.
type family struct {
	seller, words string
	// global keeps Bedrock's global models apart from its regional ones, which cost more.
	global bool
}

// member is one version in a family.
type member struct {
	version version
	model   *model
}

var (
	// versionNumber matches 5, v3, o4, qwen3 and 4o, but no size such as 70b, and no date such as 0528.
	versionNumber = regexp.MustCompile(`^(?:v|([a-z]*))(\d\d?)(o?)$`)
	// stageWord says nothing of a model's price.
	stageWord = regexp.MustCompile(`^(preview|latest|exp|experimental|beta|\d+)$`)
)

func lineageOf(name string) (l lineage) {
	name = lastSegment(name)
	if names := splitBedrockID(name); names != nil {
		name = names[len(names)-1]
	}
	numbers := 0
	for _, word := range strings.FieldsFunc(withoutRelease(name), func(r rune) bool { return strings.ContainsRune("-._:@[] ", r) }) {
		parts := versionNumber.FindStringSubmatch(word)
		// A version's numbers stand together.
		if parts != nil && (numbers == 0 || numbers == 1 && l.stem == len(l.words) && parts[1] == "") {
			l.addWord(parts[1])
			l.stem = len(l.words)
			l.version[numbers], _ = strconv.Atoi(parts[2])
			numbers++
			word = parts[3]
		}
		l.addWord(word)
	}
	if numbers == 0 {
		l.stem = len(l.words)
	}
	return l
}

func (l *lineage) addWord(word string) {
	if word != "" && !stageWord.MatchString(word) {
		l.words = append(l.words, word)
	}
}

// since reports whether the model is of that brand, and of that version or a later one.
func (l *lineage) since(brand string, v version) bool {
	return len(l.words) > 0 && l.words[0] == brand && l.version.compare(v) >= 0
}

func familyOf(seller, name string, words []string) family {
	return family{seller, strings.Join(words, "-"), seller == bedrock && strings.HasPrefix(lastSegment(name), "global.")}
}

// sortIntoFamilies leaves out free models, since a guess of nothing would hide spend.
func (t *table) sortIntoFamilies() map[family][]member {
	families := map[family][]member{}
	for _, m := range t.Models {
		if line := lineageOf(m.ID); line.version != (version{}) && len(m.Prices) > 0 && !m.Prices.free() {
			key := familyOf(m.Provider, m.ID, line.words)
			families[key] = append(families[key], member{line.version, m})
		}
	}
	return families
}

// relative returns the model to price an unknown one as, or nil: the same version of its family, or else the newest.
// Words after the version that no family has, as in gpt-4.1-mini-eastus, are left off one by one.
func (t *table) relative(host *provider, name string) *model {
	prefix, _, _ := strings.Cut(name, "/")
	line := lineageOf(name)
	sellers := []*provider{host, t.named(prefix)}
	if splitBedrockID(lastSegment(name)) != nil {
		sellers = append(sellers, t.byID[bedrock])
	}
	sellers = append(sellers, t.maker(strings.Join(line.words, "-")), t.maker(lastSegment(name)))
	for n := len(line.words); n >= max(line.stem, 1); n-- {
		// A reseller's list may lag behind the maker's, so all are compared.
		var best *member
		for _, seller := range sellers {
			if seller == nil {
				continue
			}
			for _, m := range t.families()[familyOf(seller.ID, name, line.words[:n])] {
				if m.version == line.version {
					return m.model
				}
				if best == nil || m.version.compare(best.version) > 0 {
					best = &m
				}
			}
		}
		if best != nil {
			return best.model
		}
	}
	return nil
}
