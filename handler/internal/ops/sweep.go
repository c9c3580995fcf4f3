package ops

import (
	"context"
	"errors"
	"time"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
)

// inventory is the landing area beside what the catalog says of it.
type inventory struct {
	rules    catalog.Rules
	badRules error
	uploads  []lake.Info
	receipts []*catalog.Receipt
	bySource map[string]*catalog.Receipt
}

func (s *Service) takeInventory(ctx context.Context) (v inventory, err error) {
	if v.rules, v.badRules = s.catalog().LoadRules(ctx); IsPassing(v.badRules) {
		return v, v.badRules
	}
	for file, err := range s.Store.List(ctx, s.Layout.Landing+"/") {
		if err != nil {
			return v, err
		}
		if s.Layout.IsUpload(file.Path) && v.rules.IsActive(file.Path) {
			v.uploads = append(v.uploads, file)
		}
	}
	if v.receipts, err = s.catalog().Receipts(ctx); err != nil {
		return v, err
	}
	v.bySource = make(map[string]*catalog.Receipt, len(v.receipts))
	for _, r := range v.receipts {
		v.bySource[r.Source] = r
	}
	return v, nil
}

// isUnseen reports whether no receipt tells of this version of an upload.
func (v inventory) isUnseen(file lake.Info) bool {
	r := v.bySource[file.Path]
	return r == nil || r.ETag != file.ETag || r.Status == catalog.Renamed
}

// isDue reports whether an upload needs work. A change of rule is a new chance for a file that was
// held back, but rows that are in a table change only when a person asks.
func (v inventory) isDue(file lake.Info) bool {
	if v.isUnseen(file) {
		return true
	}
	r := v.bySource[file.Path]
	return isUnfinished(r) || (r.Status.NeedsAttention() || r.Status == catalog.Superseded) && r.Rules != v.rules.Fingerprint(file.Path)
}

func isUnfinished(r *catalog.Receipt) bool {
	return r.Status == catalog.Working || r.Status == catalog.Waiting
}

// Sweep finds what events missed, and finishes what was waiting. It hands each file that needs work to dispatch, for Arrived.
func (s *Service) Sweep(ctx context.Context, dispatch func(ctx context.Context, path string) error) error {
	v, err := s.takeInventory(ctx)
	if err != nil {
		return err
	}
	e := s.newEffort()
	faults := []error{v.badRules}
	landed := make(map[string]bool, len(v.uploads))
	for _, file := range v.uploads {
		if landed[file.Path] = true; v.badRules == nil && v.isDue(file) {
			faults = append(faults, dispatch(ctx, file.Path))
		}
	}
	for _, r := range v.receipts {
		var err error
		switch {
		case isUnfinished(r) && !landed[r.Source] && v.rules.IsActive(r.Source):
			err = dispatch(ctx, r.Source)
		case len(r.Loose) > 0 && r.Status != catalog.Working:
			err = e.removeLoose(ctx, r)
		case r.CopyOf != "" && r.Status == catalog.Published && landed[r.Source] != landed[r.CopyOf] && s.Now().Sub(r.At) < moveTime:
			err = e.settleMove(ctx, r)
		}
		// A receipt that has changed, or whose table is being rebuilt, is left to the next sweep.
		if _, frozen := errors.AsType[frozenError](err); !frozen && !errors.Is(err, lake.ErrChanged) {
			faults = append(faults, about(r.Source, err))
		}
	}
	return errors.Join(append(faults, e.sweepTables(ctx))...)
}

// moveTime is how long after a copy the removal of one of the two files still makes it a rename.
const moveTime = 24 * time.Hour

func (e *effort) sweepTables(ctx context.Context) error {
	contracts, err := e.cat.Contracts(ctx)
	if err != nil {
		return err
	}
	var faults []error
	for _, c := range contracts {
		if c.Next != nil {
			if err := e.tryRebuild(ctx, c.Table); !errors.Is(err, lake.ErrLocked) {
				faults = append(faults, about("table "+c.Table, err))
			}
		}
		_, err := e.reconcile(ctx, c.Table, true)
		faults = append(faults, about("table "+c.Table, err))
	}
	e.catchUp(ctx)
	return errors.Join(faults...)
}
