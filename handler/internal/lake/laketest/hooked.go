package laketest

import (
	"context"
	"io"
	"iter"

	"sluice/handler/internal/lake"
)

// Op names a storage call.
type Op string

// The calls that a hook sees. Create and Write are not among them, since nothing shows before Commit.
const (
	Stat    Op = "Stat"
	Open    Op = "Open"
	Commit  Op = "Commit"
	Delete  Op = "Delete"
	List    Op = "List"
	TryLock Op = "TryLock"
)

// Call is one storage call. The Path of a List is its prefix.
type Call struct {
	Op   Op
	Path string
}

// Hooked passes each call through hook, on the caller's goroutine. The call takes effect if the hook
// runs do, and the caller gets the hook's error: so a call can fail before or after it has happened.
func Hooked(store lake.Store, hook func(call Call, do func() error) error) lake.Store {
	return &hooked{store, hook}
}

type hooked struct {
	lake.Store
	hook func(Call, func() error) error
}

func (h *hooked) info(call Call, do func() (lake.Info, error)) (info lake.Info, err error) {
	err = h.hook(call, func() (err error) {
		info, err = do()
		return err
	})
	if err != nil {
		return lake.Info{}, err
	}
	return info, nil
}

func (h *hooked) Stat(ctx context.Context, path string) (lake.Info, error) {
	return h.info(Call{Stat, path}, func() (lake.Info, error) { return h.Store.Stat(ctx, path) })
}

func (h *hooked) Open(ctx context.Context, path string, r lake.Range) (io.ReadCloser, lake.Info, error) {
	var file io.ReadCloser
	info, err := h.info(Call{Open, path}, func() (info lake.Info, err error) {
		file, info, err = h.Store.Open(ctx, path, r)
		return info, err
	})
	if err != nil && file != nil {
		_ = file.Close()
		file = nil
	}
	return file, info, err
}

func (h *hooked) Create(ctx context.Context, path string) (lake.Upload, error) {
	upload, err := h.Store.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	return &hookedUpload{upload, h, path}, nil
}

type hookedUpload struct {
	lake.Upload
	store *hooked
	path  string
}

func (u *hookedUpload) Commit(c lake.Condition) (lake.Info, error) {
	defer u.Abort()
	return u.store.info(Call{Commit, u.path}, func() (lake.Info, error) { return u.Upload.Commit(c) })
}

func (h *hooked) Delete(ctx context.Context, path string, c lake.Condition) error {
	return h.hook(Call{Delete, path}, func() error { return h.Store.Delete(ctx, path, c) })
}

// List is one call, whatever its length, and yields what was there at that moment.
func (h *hooked) List(ctx context.Context, prefix string) iter.Seq2[lake.Info, error] {
	return func(yield func(lake.Info, error) bool) {
		var files []lake.Info
		err := h.hook(Call{List, prefix}, func() (err error) {
			files, err = lake.Collect(h.Store.List(ctx, prefix))
			return err
		})
		if err != nil {
			yield(lake.Info{}, err)
			return
		}
		for _, file := range files {
			if !yield(file, nil) {
				return
			}
		}
	}
}

func (h *hooked) TryLock(ctx context.Context, path string) (held context.Context, release func(), err error) {
	err = h.hook(Call{TryLock, path}, func() (err error) {
		held, release, err = h.Store.TryLock(ctx, path)
		return err
	})
	if err != nil && release != nil {
		release()
		return nil, nil, err
	}
	return held, release, err
}
