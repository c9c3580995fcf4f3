package lake

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"golang.org/x/sync/errgroup"
)

// A blob holds 50,000 blocks. They start small, because a split has a thousand uploads open at once,
// and grow with the file, so that it can reach 380 GiB.
const (
	firstBlock, largestBlock = 256 << 10, 8 << 20
	blocksPerDoubling        = 8
	blocksInFlight           = 3
)

func (a *azure) Create(ctx context.Context, path string) (Upload, error) {
	client, err := a.blob(path)
	if err != nil {
		return nil, err
	}
	u := &azureUpload{store: a, client: client, path: path, attempt: rand.Text()}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.staging.SetLimit(blocksInFlight)
	return u, nil
}

type azureUpload struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	store   *azure
	client  *blockblob.Client
	path    string
	attempt string // tells its blocks and its commit from those of a rival writer
	block   []byte
	ids     []string
	size    int64
	staging errgroup.Group
}

func (u *azureUpload) Write(p []byte) (int, error) {
	written := len(p)
	for len(p) > 0 && u.ctx.Err() == nil {
		blockSize := min(firstBlock<<min(len(u.ids)/blocksPerDoubling, 8), largestBlock)
		if len(u.block) == blockSize {
			u.stage()
			continue
		}
		if u.block == nil && len(u.ids) > 0 {
			u.block = make([]byte, 0, blockSize)
		}
		n := min(len(p), blockSize-len(u.block))
		u.block, p = append(u.block, p[:n]...), p[n:]
	}
	u.size += int64(written - len(p))
	return written - len(p), context.Cause(u.ctx)
}

func (u *azureUpload) stage() {
	id, block := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", u.attempt, len(u.ids))), u.block
	u.ids, u.block = append(u.ids, id), nil
	u.staging.Go(func() error {
		err := u.store.write(u.ctx, u.path, func() error {
			_, err := u.client.StageBlock(u.ctx, id, streaming.NopCloser(bytes.NewReader(block)), nil)
			return err
		})
		if err != nil {
			u.cancel(err)
		}
		return nil
	})
}

func (u *azureUpload) Commit(c Condition) (Info, error) {
	defer u.Abort()
	if len(u.ids) > 0 && len(u.block) > 0 {
		u.stage()
	}
	_ = u.staging.Wait()
	if u.ctx.Err() != nil {
		return Info{}, context.Cause(u.ctx)
	}
	var info Info
	err := u.store.write(u.ctx, u.path, func() (err error) {
		info, err = u.put(c)
		return err
	})
	if !errors.Is(err, ErrChanged) && !errors.Is(err, ErrNotFound) {
		return info, err
	}
	// When the answer to a commit is lost, the SDK sends it again, and it loses its condition to itself.
	info, metadata, err := u.store.properties(u.ctx, u.path)
	if errors.Is(err, ErrNotFound) || err == nil && !hasMark(metadata, attemptKey, u.attempt) {
		return Info{}, at(u.path, ErrChanged)
	}
	return info, err
}

const attemptKey = "sluice_write"

func (u *azureUpload) put(c Condition) (Info, error) {
	mark := map[string]*string{attemptKey: &u.attempt}
	if len(u.ids) == 0 {
		body := streaming.NopCloser(bytes.NewReader(u.block))
		put, err := u.client.Upload(u.ctx, body, &blockblob.UploadOptions{AccessConditions: c.azure(), Metadata: mark})
		if err != nil {
			return Info{}, err
		}
		return Info{Path: u.path, Size: u.size, ETag: bare(put.ETag), Modified: put.LastModified.UTC()}, nil
	}
	put, err := u.client.CommitBlockList(u.ctx, u.ids, &blockblob.CommitBlockListOptions{AccessConditions: c.azure(), Metadata: mark})
	if err != nil {
		return Info{}, err
	}
	return Info{Path: u.path, Size: u.size, ETag: bare(put.ETag), Modified: put.LastModified.UTC()}, nil
}

// Abort leaves staged blocks to the service, which drops them at the blob's next commit or after a week.
func (u *azureUpload) Abort() {
	u.cancel(nil)
	_ = u.staging.Wait()
}

// write makes the container if a write finds none.
func (a *azure) write(ctx context.Context, path string, put func() error) error {
	err := put()
	if bloberror.HasCode(err, bloberror.ContainerNotFound) {
		if _, err = a.container(path).Create(ctx, nil); err == nil || bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
			err = put()
		}
	}
	return azureError(path, err)
}

// leaseSeconds is the shortest lease there is, and so the longest that a dead holder keeps others waiting.
const leaseSeconds = 15

func (a *azure) TryLock(ctx context.Context, path string) (context.Context, func(), error) {
	client, err := a.blob(path)
	if err != nil {
		return nil, nil, err
	}
	holder, err := lease.NewBlobClient(client, nil)
	if err != nil {
		return nil, nil, err
	}
	acquire := func() error {
		_, err := holder.AcquireLease(ctx, leaseSeconds, nil)
		return azureError(path, err)
	}
	if err = acquire(); errors.Is(err, ErrNotFound) {
		if _, err = WriteFile(ctx, a, path, nil, IfStill("")); err == nil || errors.Is(err, ErrChanged) {
			err = acquire()
		}
	}
	if err != nil {
		return nil, nil, err
	}
	held, cancel := context.WithCancelCause(ctx)
	go renew(held, holder, func(err error) { cancel(fmt.Errorf("the lock %s was lost: %w", path, Plain(err))) })
	return held, func() {
		cancel(nil)
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), leaseSeconds*time.Second)
		defer stop()
		_, _ = holder.ReleaseLease(ctx, nil) // else it runs out by itself
	}, nil
}

func renew(held context.Context, holder *lease.BlobClient, lost func(error)) {
	for {
		select {
		case <-held.Done():
			return
		case <-time.After(leaseSeconds * time.Second / 3):
		}
		// The SDK's retries would go on after the lease has run out.
		inTime, stop := context.WithTimeout(held, leaseSeconds*time.Second*2/3)
		if _, err := holder.RenewLease(inTime, nil); err != nil {
			lost(err)
		}
		stop()
	}
}
