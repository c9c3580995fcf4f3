package host

import (
	"context"
	"time"

	"sluice/handler/internal/lake"
	"sluice/handler/internal/ops"
)

// watchPause is the time between two looks at the landing area. A file that is the same at both has stopped growing.
const watchPause = time.Second

// sweepPause is the time between two sweeps, which on_timer makes an hour in Azure.
const sweepPause = time.Minute

// watcher stands in for Event Grid: it finds arrivals by comparing listings.
type watcher struct {
	files   map[string]*sighting
	rules   string // their ETag
	growing bool   // a file is new or has changed at the last look, and a sweep would take it unfinished
}

type sighting struct {
	ops.Arrival
	etag      string
	announced bool
}

func (d *dev) watch(ctx context.Context) {
	var w watcher
	for swept := time.Now(); ; {
		d.attempt(ctx, "watch", func() error {
			arrivals, err := w.look(ctx, d.service)
			for _, arrival := range arrivals {
				d.deliver(ctx, "on_event", arrival.Path,
					func(ctx context.Context, _ string) error { return d.ingest(ctx, arrival) }, d.service.GiveUp)
			}
			return err
		})
		if !w.growing && time.Since(swept) >= sweepPause {
			d.attempt(ctx, "on_timer", func() error { return d.jobs.Sweep(ctx) })
			swept = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchPause):
		}
	}
}

// look returns each version of an upload once it has stopped growing, and again when the rules change.
func (w *watcher) look(ctx context.Context, service *ops.Service) (arrivals []ops.Arrival, _ error) {
	rules, err := lake.Version(ctx, service.Store, service.Layout.Rules())
	if err != nil {
		return nil, err
	}
	listing, err := lake.Collect(service.Store.List(ctx, service.Layout.Landing+"/"))
	if err != nil {
		return nil, err
	}
	files := make(map[string]*sighting, len(listing))
	for _, file := range listing {
		files[file.Path] = &sighting{Arrival: ops.Arrival{Path: file.Path}, etag: file.ETag}
	}
	gone := map[string]string{} // a file keeps its ETag when it is renamed
	for path, before := range w.files {
		if files[path] == nil {
			gone[before.etag] = path
		}
	}
	w.growing = false
	for _, file := range listing {
		now, before := files[file.Path], w.files[file.Path]
		if before == nil || before.etag != now.etag {
			now.RenamedFrom, w.growing = gone[now.etag], true
			continue
		}
		if now.announced = true; (!before.announced || rules != w.rules) && service.Layout.IsUpload(file.Path) {
			arrivals = append(arrivals, before.Arrival)
		}
	}
	w.files, w.rules = files, rules
	return arrivals, nil
}
