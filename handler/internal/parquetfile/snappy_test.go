package parquetfile

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
)

func TestJoinedBlocksAreSnappy(t *testing.T) {
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var packed []byte
	for _, text := range [][]byte{noise, make([]byte, len(noise)), bytes.Repeat(noise[:1000], 300)} {
		for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, 128 << 10, len(text), 100} {
			packed, _ = new(fastSnappy).Encode(packed, text[:size])
			if got, err := snappy.DecodeStrict(nil, packed); err != nil || !bytes.Equal(got, text[:size]) {
				t.Errorf("%d bytes came back as %d, with %v", size, len(got), err)
			}
		}
	}
}
