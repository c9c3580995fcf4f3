package ops

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// contentHash is a file's SHA-256. That of a gzip file is of its text, since packing stamps it with the time.
func (in *input) contentHash(ctx context.Context) (string, error) {
	if in.digest == nil { // no reading has reached the end
		in.hashed = false
		text, err := in.text(ctx)
		if err != nil {
			return "", err
		}
		defer text.Close()
		digest := sha256.New()
		if _, err := io.Copy(digest, text); err != nil {
			return "", err
		}
		in.digest = digest.Sum(nil)
	}
	return hex.EncodeToString(in.digest), nil
}
