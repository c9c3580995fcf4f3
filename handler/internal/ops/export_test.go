package ops

import "time"

// SetSelfRebuildBytes lowers the size from which a table no longer widens unasked.
func (s *Service) SetSelfRebuildBytes(size int64) { s.selfRebuildBytes = size }

// SetPatience lowers the time for which work waits for another worker's rebuild.
func (s *Service) SetPatience(patience time.Duration) { s.patience = patience }
