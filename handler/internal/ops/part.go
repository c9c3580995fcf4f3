package ops

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/parallel"
	"sluice/handler/internal/parquetfile"
	"sluice/handler/internal/table"
)

// filesSideBySide is how many small files are read or written at once.
const filesSideBySide = 8

const originKey = "sluice.origin"

// origin is what a part's footer says of its source: enough to read that again in just the same way.
type origin struct {
	Source string `json:"-"`
	ETag   string `json:"-"`

	Version  int           `json:"version"`
	Sheet    string        `json:"sheet,omitempty"`
	LoadTime time.Time     `json:"loadTime"`
	Options  table.Options `json:"options"`
	Habits   table.Habits  `json:"habits"`
}

func (o origin) metadata() map[string]string {
	o.Version = catalog.FormatVersion
	encoded, _ := json.Marshal(o) // cannot fail
	return map[string]string{sourceKey: o.Source, etagKey: o.ETag, originKey: string(encoded)}
}

// part is one file of a table.
type part struct {
	file lake.Info
	rows int64
	origin
}

func (p part) name() string { return path.Base(p.file.Path) }

func (s *Service) readPart(ctx context.Context, file lake.Info) (part, error) {
	footer, err := parquetfile.ReadFooter(ctx, s.Store, file)
	if err != nil {
		return part{}, err
	}
	p := part{file, footer.NumRows, origin{Source: parquetfile.Lookup(footer, sourceKey), ETag: parquetfile.Lookup(footer, etagKey)}}
	if json.Unmarshal([]byte(parquetfile.Lookup(footer, originKey)), &p.origin) != nil || p.Version > catalog.FormatVersion {
		return p, table.Errorf(catalog.BadState, "%s is no part that this sluice wrote; move it out of the table's folder", file.Path)
	}
	return p, nil
}

// listParts lists a generation's files, less those that engines skip.
func (s *Service) listParts(ctx context.Context, folder string) ([]lake.Info, error) {
	files, err := lake.Collect(s.Store.List(ctx, folder+"/"))
	return slices.DeleteFunc(files, func(f lake.Info) bool { return strings.ContainsAny(path.Base(f.Path)[:1], "_.") }), err
}

func (s *Service) readParts(ctx context.Context, folder string) ([]part, error) {
	files, err := s.listParts(ctx, folder)
	if err != nil {
		return nil, err
	}
	return parallel.Map(ctx, filesSideBySide, files, s.readPart)
}

// findPart returns the file of a source's output, or none if it is gone or is now another source's snapshot.
func (s *Service) findPart(ctx context.Context, contract *catalog.Contract, source string, o catalog.Output) (lake.Info, error) {
	file, err := s.Store.Stat(ctx, s.Layout.Folder(contract)+"/"+o.Part)
	if errors.Is(err, lake.ErrNotFound) {
		return lake.Info{}, nil
	}
	if err != nil || o.Part != catalog.SnapshotPart {
		return file, err
	}
	p, err := s.readPart(ctx, file)
	if err != nil || p.Source != source {
		return lake.Info{}, err
	}
	return file, nil
}

// present keeps the outputs that are in their tables.
func (s *Service) present(ctx context.Context, source string, outputs []catalog.Output) (found []catalog.Output, _ error) {
	for _, o := range outputs {
		contract, err := s.catalog().LoadContract(ctx, o.Table)
		if err != nil {
			return nil, err
		}
		if file, err := s.findPart(ctx, contract, source, o); err != nil {
			return nil, err
		} else if file.ETag != "" {
			found = append(found, o)
		}
	}
	return found, nil
}

// removeLoose removes the parts that a saved receipt has let go of. A worker that wants one of them
// back changes the receipt before it writes, so a part is only removed as it was while the receipt stood.
func (e *effort) removeLoose(ctx context.Context, receipt *catalog.Receipt) error {
	if len(receipt.Loose) == 0 {
		return nil
	}
	for _, o := range receipt.Loose {
		contract, err := e.contract(ctx, o.Table)
		if known, ok := errors.AsType[*table.Error](err); ok && known.Code == Rebuilding {
			return table.Errorf(table.Unavailable, "%s", known.Message)
		} else if err != nil {
			return err
		}
		file, err := e.findPart(ctx, contract, receipt.Source, o)
		if err == nil && file.ETag != "" {
			if err = e.cat.Confirm(ctx, receipt); err == nil {
				err = e.Store.Delete(ctx, file.Path, lake.IfStill(file.ETag))
			}
		}
		if err == nil {
			_, err = e.confirmGeneration(ctx, contract)
		}
		if err == nil && o.Rejects != "" {
			err = e.Store.Delete(ctx, o.Rejects, lake.Always)
		}
		if err != nil {
			return err
		}
	}
	receipt.Loose = nil
	return e.cat.Save(ctx, receipt)
}

// withdraw takes all of a source's rows out, and leaves its receipt with this status.
func (e *effort) withdraw(ctx context.Context, receipt *catalog.Receipt, status catalog.Status) error {
	receipt.Status, receipt.At, receipt.Error, receipt.Warnings, receipt.CopyOf = status, e.Now().UTC(), nil, nil, ""
	receipt.SetOutputs(nil)
	if err := e.cat.Save(ctx, receipt); err != nil {
		return err
	}
	return e.removeLoose(ctx, receipt)
}
