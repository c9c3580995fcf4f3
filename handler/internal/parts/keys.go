// Package parts shares out families, each a parent key and its rows in every source, among the parts of a split.
package parts

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"strings"

	"sluice/handler/internal/table"
)

// Key is the columns of one source that name a row's family.
type Key []int

// Append appends a row's key, less the spaces around each value, as char(n) columns add them.
// It appends nothing if every value is blank.
func (k Key) Append(dst []byte, b *table.Batch, row int) []byte {
	start, isBlank := len(dst), true
	for _, column := range k {
		value := bytes.Trim(b.Cell(row, column), " ")
		dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
		isBlank = isBlank && len(value) == 0
	}
	if isBlank {
		return dst[:start]
	}
	return dst
}

// Show spells a row's key for a message.
func (k Key) Show(b *table.Batch, row int) string {
	values := make([]string, len(k))
	for i, column := range k {
		values[i] = table.Quote(b.Cell(row, column))
	}
	return strings.Join(values, ", ")
}

// index numbers keys in the order in which they are added. It holds 96 random bits for each in place of
// its text, so a key's length costs nothing, and the odds of a false match in any split are below one in 10^11.
type index struct {
	seeds [2]maphash.Seed
	slots []slot // a power of two, at most three quarters full
	count int
}

type slot struct {
	hash   uint64
	check  uint32
	number uint32 // from 1; zero in a free slot
}

func newIndex() *index {
	return &index{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: make([]slot, 1024)}
}

func (x *index) fingerprint(key []byte) slot {
	return slot{hash: maphash.Bytes(x.seeds[0], key), check: uint32(maphash.Bytes(x.seeds[1], key))}
}

// place is the slot that has the fingerprint, or the free one where it belongs.
func (x *index) place(wanted slot) *slot {
	for at := wanted.hash; ; at++ {
		if s := &x.slots[at&uint64(len(x.slots)-1)]; s.number == 0 || s.hash == wanted.hash && s.check == wanted.check {
			return s
		}
	}
}

// find gives a key's number, from 0, or -1.
func (x *index) find(key []byte) int { return int(x.place(x.fingerprint(key)).number) - 1 }

// add is find for a key that may be new.
func (x *index) add(key []byte) int {
	if 4*x.count >= 3*len(x.slots) {
		old := x.slots
		x.slots = make([]slot, 2*len(old))
		for _, s := range old {
			if s.number != 0 {
				*x.place(s) = s
			}
		}
	}
	wanted := x.fingerprint(key)
	s := x.place(wanted)
	if s.number == 0 {
		x.count++
		wanted.number = uint32(x.count)
		*s = wanted
	}
	return int(s.number) - 1
}
