package provider

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"strings"

	"github.com/zeebo/xxh3"
)

// KeptBytes is how much a Text keeps by default.
const KeptBytes = 8 << 10

// Text keeps the start of a text that comes in pieces, and a digest of the rest, so that different texts stay different.
type Text struct {
	// Limit replaces KeptBytes.
	Limit int
	start []byte
	rest  hash.Hash
}

// Add appends a piece.
func (t *Text) Add(piece string) {
	if t.Limit == 0 {
		t.Limit = KeptBytes
	}
	fits := min(len(piece), t.Limit-len(t.start))
	t.start = append(t.start, piece[:fits]...)
	if fits == len(piece) {
		return
	}
	if t.rest == nil {
		t.rest = sha256.New()
	}
	t.rest.Write([]byte(piece[fits:]))
}

// String ends a text that was too long with the note by which the engine knows that it can still be compared.
func (t *Text) String() string {
	if t.rest == nil {
		return string(t.start)
	}
	return strings.ToValidUTF8(string(t.start), "") + " [sha256:" + Digest(binary.BigEndian.Uint64(t.rest.Sum(nil))).String() + "]"
}

// Shorten returns a text as a Text with that limit would.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	t := Text{Limit: limit}
	t.Add(text)
	return t.String()
}

// Digest stands for some texts. Zero stands for none.
type Digest uint64

func (d Digest) with(text string) Digest { return Digest(xxh3.HashStringSeed(text, uint64(d))) }

// String spells a digest so that the engine cannot take it for an id or a time, which it would ignore.
func (d Digest) String() string {
	var letters []byte
	for ; d != 0; d >>= 4 {
		letters = append(letters, 'g'+byte(d&0xf))
	}
	return string(letters)
}
