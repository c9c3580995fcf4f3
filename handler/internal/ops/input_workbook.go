package ops

import (
	"context"

	"sluice/handler/internal/table"
	"sluice/handler/internal/workbook"
)

// workbook loads the book the first time, and reads the file to its end in doing so.
func (in *input) workbook(ctx context.Context) (*workbook.Book, error) {
	if in.book != nil {
		return in.book, nil
	}
	stream, err := in.bytes(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	book, err := workbook.Open(stream, in.file.Size)
	if err == nil {
		in.book = book
	}
	return in.book, err
}

// sheets lists the visible sheets that hold any value. It is nil only for an input that is no workbook:
// a workbook with no such sheet is an error.
func (in *input) sheets(ctx context.Context) ([]string, error) {
	if in.format != formatWorkbook {
		return nil, nil
	}
	book, err := in.workbook(ctx)
	if err != nil {
		return nil, err
	}
	return book.Sheets()
}

func (in *input) sheetSource(ctx context.Context, o table.Options) (table.Source, error) {
	book, err := in.workbook(ctx)
	if err != nil {
		return nil, err
	}
	sheet, err := book.Sheet(in.sheet, o)
	if err != nil {
		return nil, err
	}
	return sheet, nil
}
