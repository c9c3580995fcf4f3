//go:build !amd64 || purego

package delimited

func markBlocks(marks []uint64, data []byte, s *specials) { markBlocksPortably(marks, data, s) }
