package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"sluice/handler/internal/catalog"
	"sluice/handler/internal/lake"
	"sluice/handler/internal/parallel"
	"sluice/handler/internal/table"
)

// rebuildAfresh rebuilds each table that the sources feed. It returns them with those tables' other
// uploads, since the rebuild may have made room for a file or read it by a new rule.
func (s *Service) rebuildAfresh(ctx context.Context, sources []string, result *IngestResult) ([]string, error) {
	e := s.newEffort()
	rules, err := e.cat.LoadRules(ctx)
	if err != nil {
		return nil, err
	}
	contracts, err := e.cat.Contracts(ctx)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(sources)
	for _, c := range contracts {
		if !slices.ContainsFunc(sources, func(source string) bool { return rules.MayFeed(source, c.Table) }) {
			continue
		}
		if c, err = e.rebuildNow(ctx, c.Table); err != nil {
			return nil, err
		}
		result.Add(s.tableResult(c))
		uploads, err := s.uploadsFor(ctx, rules, c.Table)
		if err != nil {
			return nil, err
		}
		all = append(all, uploads...)
	}
	result.Warnings = append(result.Warnings, e.warnings...)
	slices.Sort(all)
	return slices.Compact(all), nil
}

// uploadsFor lists the uploads that may feed a table, in order of path.
func (s *Service) uploadsFor(ctx context.Context, rules catalog.Rules, name string) (paths []string, _ error) {
	for file, err := range s.Store.List(ctx, s.Layout.Landing+"/") {
		if err != nil {
			return nil, err
		}
		if s.Layout.IsUpload(file.Path) && rules.MayFeed(file.Path, name) {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}

// rebuildNow rebuilds a table afresh, or takes up such a rebuild where it was killed.
func (e *effort) rebuildNow(ctx context.Context, name string) (*catalog.Contract, error) {
	held, release, err := lake.Lock(ctx, e.Store, e.Layout.Lock("rebuild", name))
	if err != nil {
		return nil, err
	}
	defer release()
	err = retryLost(held, func() error {
		c, err := e.cat.LoadContract(held, name)
		if err != nil || c.Next != nil && c.Next.Afresh {
			return err
		}
		c.BeginRebuild(c.Remembered(), true)
		return e.cat.Save(held, c)
	})
	if err == nil {
		err = e.rebuild(held, name)
	}
	if err != nil {
		return nil, err
	}
	return e.cat.LoadContract(ctx, name)
}

// tryRebuild finishes a table's rebuild, or fails with lake.ErrLocked if another worker is at it.
func (e *effort) tryRebuild(ctx context.Context, name string) error {
	held, release, err := e.Store.TryLock(ctx, e.Layout.Lock("rebuild", name))
	if err != nil {
		return err
	}
	defer release()
	return e.rebuild(held, name)
}

var errOutgrown = errors.New("a source changed, and no longer fits the columns that were settled")

// rebuild takes a table's rebuild from whatever step it is at to its end. One that can never succeed is abandoned.
func (e *effort) rebuild(ctx context.Context, name string) error {
	const restarts = 3
	for outgrown := 0; ; {
		c, err := e.cat.LoadContract(ctx, name)
		if err != nil || c.Next == nil {
			return err
		}
		r := &rebuilder{effort: e, contract: c}
		switch err = r.step(ctx); {
		case errors.Is(err, errOutgrown) && outgrown < restarts:
			outgrown++
			err = r.amend(ctx, func(c *catalog.Contract) { c.BeginRebuild(c.Next.Shape, c.Next.Afresh) })
		case err != nil && (!IsPassing(err) || errors.Is(err, errOutgrown)):
			return cmp.Or(r.amend(ctx, (*catalog.Contract).AbandonRebuild), err)
		}
		if err != nil {
			return err
		}
	}
}

// rebuilder takes one step of a rebuild.
type rebuilder struct {
	*effort
	contract *catalog.Contract
	rules    catalog.Rules
}

func (r *rebuilder) step(ctx context.Context) (err error) {
	if r.contract.Next.Afresh {
		if r.rules, err = r.cat.LoadRules(ctx); err != nil {
			return err
		}
	}
	parts, err := r.listParts(ctx, r.Layout.Folder(r.contract))
	if err != nil {
		return err
	}
	if r.contract.Next.Settled {
		return r.build(ctx, parts)
	}
	shape, err := r.settle(ctx, parts)
	if err != nil {
		return err
	}
	return r.amend(ctx, func(c *catalog.Contract) { c.Next.Shape, c.Next.Settled = shape, true })
}

// amend changes the contract, unless another worker has taken the rebuild further.
func (r *rebuilder) amend(ctx context.Context, change func(*catalog.Contract)) error {
	return retryLost(ctx, func() error {
		c, err := r.cat.LoadContract(ctx, r.contract.Table)
		if was := r.contract.Next; err != nil || c.Next == nil || c.Next.Generation != was.Generation || c.Next.Settled != was.Settled {
			return err
		}
		change(c)
		return r.cat.Save(ctx, c)
	})
}

// build writes the parts that the next generation still lacks, and switches to it.
func (r *rebuilder) build(ctx context.Context, parts []lake.Info) error {
	old, next := r.contract, r.contract.Next
	folder := r.Layout.Generation(old.Table, next.Generation)
	built, err := r.listParts(ctx, folder)
	if err != nil {
		return err
	}
	missing := map[string]lake.Info{}
	for _, file := range parts {
		missing[path.Base(file.Path)] = file
	}
	for _, file := range built {
		delete(missing, path.Base(file.Path))
	}
	recast, err := parallel.Map(ctx, filesSideBySide, slices.Sorted(maps.Keys(missing)), func(ctx context.Context, name string) (recast bool, _ error) {
		err := r.withMember(ctx, missing[name].Path, next.Shape, func(ctx context.Context, m *tableMember) error {
			recast = m.recast
			return r.rewrite(ctx, m, folder+"/"+name)
		})
		return recast, err
	})
	if err != nil {
		return err
	}
	if err := r.amend(ctx, func(c *catalog.Contract) { c.Generation, c.Shape, c.Next = next.Generation, next.Shape, nil }); err != nil {
		return err
	}
	r.report(len(parts), len(slices.DeleteFunc(recast, func(was bool) bool { return !was })))
	_, err = r.reconcile(ctx, old.Table, false)
	return err
}

func (r *rebuilder) rewrite(ctx context.Context, m *tableMember, target string) error {
	staged, err := m.conversion(r.Store, target, func(fit *catalog.Fit) error {
		if !slices.Equal(fit.Shape.Columns, r.contract.Next.Columns) {
			return errOutgrown
		}
		return nil
	}).Write(ctx)
	if err != nil {
		return err
	}
	defer staged.Abort()
	// A part that exists is a rival's, or from after the switch and newer.
	if _, err = staged.Commit(lake.IfStill("")); errors.Is(err, lake.ErrChanged) {
		if etag, _ := lake.Version(ctx, r.Store, target); etag != "" {
			return nil
		}
	}
	return err
}

func (r *rebuilder) report(parts, recast int) {
	old, next := r.contract, r.contract.Next
	changes := next.Since(old.Shape)
	if recast > 0 {
		changes = append(changes, table.Count(recast, "part")+" recast from Parquet, for want of the source as it was")
	}
	w := table.Warnf("table-rebuilt", "table %s was rebuilt as generation %d, with %s", old.Table, next.Generation, table.Count(parts, "part"))
	if len(changes) > 0 {
		w.Message += ": " + strings.Join(changes, "; ")
	}
	r.rebuilt, r.warnings = append(r.rebuilt, old.Table), append(r.warnings, w)
	r.Log.Info("table rebuilt", "table", old.Table, "generation", next.Generation, "parts", parts, "changes", changes)
}
