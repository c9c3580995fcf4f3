package delimited

// LinesRead counts the lines so far, whether they were rows, rejected or skipped.
func (r *Reader) LinesRead() int64 { return r.line - 1 }
