package genai

// key is what one attribute name means.
type key struct {
	name  string
	field field
	// preference orders the names of one field. Lower is better.
	preference uint8
	// rank is the name's place among the session keys, or noRank.
	rank uint8
}

const (
	noRank   = 0xff
	slotBits = 10
)

// keyTable looks up attribute names several times faster than a map does, which
// matters because every attribute of every span passes through it.
type keyTable struct {
	// lengths has, for each first byte, a bit for each name length modulo 64.
	lengths [256]uint64
	slots   [1 << slotBits]*key
}

func slotOf(name string) uint32 {
	n := len(name)
	sample := uint32(n) | uint32(name[n-1])<<8 | uint32(name[n/2])<<16 | uint32(name[n*3/4])<<24
	return sample * 0x9e3779b1 >> (32 - slotBits)
}

// mayHold is false for most names that the table does not hold.
func (t *keyTable) mayHold(name string) bool {
	return name != "" && t.lengths[name[0]]>>(len(name)&63)&1 != 0
}

// slot returns where a non-empty name is, or would be put.
func (t *keyTable) slot(name string) **key {
	for i := slotOf(name); ; i++ {
		if slot := &t.slots[i%(1<<slotBits)]; *slot == nil || (*slot).name == name {
			return slot
		}
	}
}

// add returns the entry for a non-empty name, making it if need be.
func (t *keyTable) add(name string) *key {
	slot := t.slot(name)
	if *slot == nil {
		*slot = &key{name: name, field: noField, rank: noRank}
		t.lengths[name[0]] |= 1 << (len(name) & 63)
	}
	return *slot
}
