package table

// Row is one row of a source, apart from any batch.
type Row struct {
	Line  int64
	Cells []string
}
