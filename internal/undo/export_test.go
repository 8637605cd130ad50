package undo

import "context"

// Shrink lowers the limits, so that tests need no big files.
func (t *Tracker) Shrink() {
	t.limits = limits{entries: 100, bytes: 1 << 20, file: 10_000, ignoredEntries: 5, ignoredBytes: 1000}
}

func (t *Tracker) Prune(budget int64) { t.prune(context.Background(), budget) }

func (t *Tracker) Snapshot() error {
	_, err := t.scan(context.Background())
	return err
}

func ParseEntries(data []byte) (again []byte, ok bool) {
	entries, err := parseEntries(data)
	return appendEntries(nil, entries), err == nil
}
