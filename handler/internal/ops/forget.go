package ops

import (
	"context"
	"fmt"
	"slices"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/table"
)

// ForgetRequest asks for a source's rows to be taken out.
type ForgetRequest struct {
	Source string `json:"source" arg:"SOURCE" help:"a file that was ingested, or a glob; it need not exist any more, and is not deleted"`
}

// ForgetResult tells what was taken out.
type ForgetResult struct {
	Outcome
	RemovedRows int64    `json:"removedRows"`
	Sources     []string `json:"sources"`
}

// Summary implements Result.
func (r *ForgetResult) Summary() string {
	return fmt.Sprintf("Forgot %s, and removed %s", table.Count(len(r.Sources), "file"), table.Count(r.RemovedRows, "row"))
}

// Forget takes sources' rows out of their tables. A source stays out until it is uploaded again, or ingested by name.
func (s *Service) Forget(ctx context.Context, req ForgetRequest) (*ForgetResult, error) {
	sources, err := s.knownSources(ctx, req.Source)
	if err != nil {
		return nil, err
	}
	e, result := s.newEffort(), &ForgetResult{Sources: []string{}}
	var tables []string
	for _, source := range sources {
		var removed int64
		err := e.persist(ctx, func() error {
			r, err := e.cat.LoadReceipt(ctx, source)
			if err != nil {
				return err
			}
			present, err := s.present(ctx, source, slices.Concat(r.Outputs, r.Loose))
			if err != nil {
				return err
			}
			removed = max(removed, (&catalog.Receipt{Outputs: present}).Rows())
			tables = append(tables, r.Table)
			for _, o := range present {
				tables = append(tables, o.Table)
			}
			return e.withdraw(ctx, r, catalog.Forgotten)
		})
		if err != nil {
			return result, about(source, err)
		}
		result.RemovedRows, result.Sources = result.RemovedRows+removed, append(result.Sources, source)
	}
	slices.Sort(tables)
	for _, name := range slices.Compact(tables) {
		if err := s.restoreSnapshot(ctx, name, result); err != nil {
			return result, err
		}
	}
	e.catchUp(ctx)
	return result, nil
}

func (s *Service) knownSources(ctx context.Context, pattern string) (sources []string, _ error) {
	if err := s.checkPath(pattern); err != nil {
		return nil, err
	}
	named, err := s.catalog().LoadReceipt(ctx, pattern)
	if err != nil || named.Exists() {
		return []string{pattern}, err
	}
	if lake.IsGlob(pattern) {
		receipts, err := s.catalog().Receipts(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range receipts {
			if lake.Match(pattern, r.Source) {
				sources = append(sources, r.Source)
			}
		}
	}
	if slices.Sort(sources); len(sources) == 0 {
		return nil, table.Errorf(table.NotFound, "%s has never been ingested; give its whole path, from %s/ on", table.Quote(pattern), s.Layout.Landing)
	}
	return sources, nil
}

// restoreSnapshot gives an emptied table the last of its snapshots that is left.
func (s *Service) restoreSnapshot(ctx context.Context, name string, result *ForgetResult) error {
	rules, err := s.catalog().LoadRules(ctx)
	if IsPassing(err) {
		return err
	}
	if !rules.HasSnapshots() {
		return nil
	}
	uploads, err := s.uploadsFor(ctx, rules, name)
	if err != nil {
		return err
	}
	for _, source := range slices.Backward(uploads) {
		if !rules.IsSnapshot(source) {
			continue
		}
		restored, err := s.Arrived(ctx, Arrival{Path: source})
		if IsPassing(err) {
			return err
		}
		if len(restored.Outputs) == 0 {
			continue
		}
		if restored.Files[0].Status != fileUnchanged {
			result.Warnings = append(result.Warnings, table.Warnf("snapshot-restored", "table %s now holds %s, the last file that is left", name, source))
		}
		break
	}
	return nil
}
