package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"sluice/handler/internal/cli"
)

// BenchmarkConvert runs the command on each file that bench/make_data.py has put in SLUICE_BENCH_DATA.
// Its profile is default.pgo.
func BenchmarkConvert(b *testing.B) {
	folder := os.Getenv("SLUICE_BENCH_DATA")
	if folder == "" {
		b.Skip("SLUICE_BENCH_DATA is not set")
	}
	for _, name := range []string{"trips", "orders", "tickets", "wide"} {
		b.Run(name, func(b *testing.B) {
			source := filepath.Join(folder, name+".csv")
			file, err := os.Stat(source)
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(file.Size())
			process := cli.Process{
				Args:   []string{"convert", source, filepath.Join(b.TempDir(), "out.parquet")},
				Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: io.Discard,
			}
			for b.Loop() {
				if code := cli.Run(b.Context(), process); code != 0 {
					b.Fatalf("exit code %d", code)
				}
			}
		})
	}
}
