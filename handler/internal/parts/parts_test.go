package parts

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestKeysKeepTheirNumbers(t *testing.T) {
	const keys = 50_000
	f := NewFamilies(0)
	for i := range 2 * keys {
		if family, err := f.Add([]byte(strconv.Itoa(i % keys))); family != i%keys || err != nil {
			t.Fatalf("key %d is family %d: %v", i%keys, family, err)
		}
	}
	if f.Len() != keys || f.Find([]byte("49999")) != keys-1 || f.Find([]byte("50000")) != Orphan {
		t.Errorf("%d keys, or the wrong ones", f.Len())
	}
}

func TestTooManyKeysAreRefused(t *testing.T) {
	f := NewFamilies(MaxWeights / 1000)
	for i := range 1001 {
		_, err := f.Add([]byte(strconv.Itoa(i)))
		if refused := err != nil && strings.Contains(err.Error(), "more than 1000 keys"); refused != (i == 1000) {
			t.Fatalf("key %d: %v", i, err)
		}
	}
}

func TestPackFillsEachPart(t *testing.T) {
	f := NewFamilies(2)
	weights := [][2]int64{{1, 5}, {1, 5}, {1, 1}, {1, 0}, {1, 0}, {1, 10}, {3, 0}}
	for i, w := range weights {
		family, _ := f.Add([]byte{byte(i)})
		f.Weigh(0, family, w[0])
		if w[1] > 0 {
			f.Weigh(1, family, w[1])
		}
	}
	if err := f.Pack([]int64{3, 10}); err != nil {
		t.Fatal(err)
	}
	var got []int
	for family := range weights {
		got = append(got, f.Part(family))
	}
	if want := []int{0, 0, 1, 1, 1, 2, 3}; !slices.Equal(got, want) || f.Parts() != 4 {
		t.Errorf("the parts are %v, want %v", got, want)
	}
}

func TestSize(t *testing.T) {
	const refused = -1
	for text, want := range map[string]Size{
		"": 0, "512": 512, "12 B": 12, "4.35MB": 4_350_000, "250m": 250e6, " 1.5 GiB": 3 << 29, "1kib": 1024, "2TB": 2e12,
		"-1": refused, "MB": refused, "1,5GB": refused, "10 rows": refused, "999999999999TB": refused,
	} {
		var got, again Size
		if got.UnmarshalText([]byte(text)) != nil {
			got = refused
		} else if stored, _ := json.Marshal(got); json.Unmarshal(stored, &again) != nil || again != got {
			t.Errorf("%q is stored as %s", text, stored)
		}
		if got != want {
			t.Errorf("%q is %d, want %d", text, got, want)
		}
	}
}
