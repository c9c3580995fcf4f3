package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"sluice/handler/internal/lake"
	"sluice/handler/internal/parallel"
	"sluice/handler/internal/table"
)

// Catalog reads and writes sluice's files in one lake.
type Catalog struct {
	Layout
	Store lake.Store
}

// FormatVersion is that of every JSON file that this build writes, and the newest that it reads.
const FormatVersion = 1

// BadState is the failure to read one of sluice's own files.
const BadState table.Code = "bad-state"

// Document is the part that all of sluice's JSON files share.
type Document struct {
	Version int `json:"version"`

	path, etag string
}

// Exists reports whether the document is in the lake.
func (d *Document) Exists() bool { return d.etag != "" }

func (d *Document) document() *Document { return d }

type document interface{ document() *Document }

// Load reads a document. One that does not exist is left as it is, and can be saved.
func (c Catalog) Load(ctx context.Context, path string, into document) error {
	d := into.document()
	data, info, err := lake.ReadFile(ctx, c.Store, path)
	if d.path, d.etag = path, info.ETag; errors.Is(err, lake.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); d.Version > FormatVersion {
		return table.Errorf(BadState, "%s has format version %d, from a newer sluice; upgrade this one", path, d.Version)
	} else if err != nil || d.Version < 1 {
		return table.Errorf(BadState, "%s is damaged, and is not as sluice wrote it; restore it", path)
	}
	return nil
}

// Save writes a document, or fails with lake.ErrChanged if another writer has since it was loaded.
func (c Catalog) Save(ctx context.Context, from document) error {
	d := from.document()
	d.Version = FormatVersion
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(from); err != nil {
		return err
	}
	info, err := lake.WriteFile(ctx, c.Store, d.path, data.Bytes(), lake.IfStill(d.etag))
	if err == nil {
		d.etag = info.ETag
	}
	return err
}

// Confirm fails with lake.ErrChanged if another writer has changed a document since it was loaded or saved.
func (c Catalog) Confirm(ctx context.Context, of document) error {
	d := of.document()
	etag, err := lake.Version(ctx, c.Store, d.path)
	if err == nil && etag != d.etag {
		return lake.ErrChanged
	}
	return err
}

// loadAll reads every JSON file in a folder, several at a time.
func loadAll[D any, P interface {
	*D
	document
}](ctx context.Context, c Catalog, folder string) ([]P, error) {
	const atOnce = 16
	files, err := lake.Collect(c.Store.List(ctx, folder))
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file lake.Info) bool { return !strings.HasSuffix(file.Path, ".json") })
	return parallel.Map(ctx, atOnce, files, func(ctx context.Context, file lake.Info) (P, error) {
		one := P(new(D))
		return one, c.Load(ctx, file.Path, one)
	})
}
