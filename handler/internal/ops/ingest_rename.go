package ops

import (
	"context"
	"slices"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/table"
)

// settleCopy looks at the sources that this one may be a renamed version of. One that has the same content
// and is gone gives up its rows. One that is still there is a copy, whose rows stay, with a warning.
func (j *ingestion) settleCopy(ctx context.Context) (warnings []table.Warning, _ error) {
	r := j.receipt
	for _, earlier := range slices.Compact([]string{r.CopyOf, j.RenamedFrom}) {
		if earlier == j.Path || !j.Layout.IsUpload(earlier) {
			continue
		}
		etag, err := lake.Version(ctx, j.Store, earlier)
		if err != nil {
			return nil, err
		}
		if etag != "" {
			if earlier == r.CopyOf {
				warnings = append(warnings, sameContent(earlier))
			}
			continue
		}
		rows, renamed, err := j.retire(ctx, earlier, r.Digest)
		if err != nil {
			return nil, err
		}
		if earlier == r.CopyOf {
			r.CopyOf = ""
		}
		if j.result.ReplacedRows += rows; renamed {
			warnings = append(warnings, renamedFrom(earlier))
		}
	}
	return warnings, nil
}

const sameContentCode table.Code = "same-content"

func sameContent(earlier string) table.Warning {
	return table.Warnf(sameContentCode, "it has the very content that %s had; if it was sent twice, forget one of them", earlier)
}

func renamedFrom(earlier string) table.Warning {
	return table.Warnf("renamed", "it has the content of %s, which is gone, so it counts as renamed and takes the place of that file's rows", earlier)
}

// retire withdraws a source that is gone, if it had the content with this digest, or never had any rows.
func (e *effort) retire(ctx context.Context, source, digest string) (rows int64, renamed bool, _ error) {
	err := e.persist(ctx, func() error {
		r, err := e.cat.LoadReceipt(ctx, source)
		if err != nil || !r.Exists() || r.Status == catalog.Forgotten || r.Digest != digest && len(r.Outputs)+len(r.Loose) > 0 {
			return err
		}
		rows, renamed = max(rows, r.Rows()), renamed || r.Digest == digest
		return e.withdraw(ctx, r, catalog.Renamed)
	})
	return rows, renamed, err
}

// settleMove finishes a rename that was made by copy and delete, of which ingest saw only the copy.
func (e *effort) settleMove(ctx context.Context, r *catalog.Receipt) error {
	here, err := lake.Version(ctx, e.Store, r.Source)
	if err != nil {
		return err
	}
	there, err := lake.Version(ctx, e.Store, r.CopyOf)
	if err != nil || (here == "") == (there == "") {
		return err
	}
	gone, kept := r.CopyOf, r
	if here == "" {
		gone = r.Source
		if kept, err = e.cat.LoadReceipt(ctx, r.CopyOf); err != nil || kept.Status != catalog.Published || kept.Digest != r.Digest {
			return err
		}
	}
	if _, renamed, err := e.retire(ctx, gone, r.Digest); err != nil || !renamed {
		return err
	}
	kept.CopyOf = ""
	kept.Warnings = append(slices.DeleteFunc(kept.Warnings, func(w table.Warning) bool { return w.Code == sameContentCode }), renamedFrom(gone))
	return e.cat.Save(ctx, kept)
}
