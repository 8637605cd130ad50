package undo

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A session's folder holds, for the prompt with each Seq, a journal of records.
const (
	done   = ".done"   // what the prompt changed
	undone = ".undone" // what taking it back changed
	open   = ".open"   // not a journal: the snapshot from before a call that has not ended

	recordSuffix = ".record"
)

// A change is what one call did to one path.
type change struct {
	before, after entry
	record        string // the file that holds the old content
}

func journalPath(session string, prompt int, state string) string {
	return filepath.Join(session, strconv.Itoa(prompt)+state)
}

var stamps atomic.Uint32

// stamp returns a unique name that sorts by time.
func stamp() string {
	return fmt.Sprintf("%020d-%010d-%d", time.Now().UnixNano(), stamps.Add(1), os.Getpid())
}

// writeRecord adds changes to a journal. A record holds the old
// contents, then the changes, then where those begin, and so needs nothing else to be undone.
func writeRecord(journal string, changes []change, old func(*entry) ([]byte, error)) error {
	name := filepath.Join(journal, stamp()+recordSuffix)
	return writeWhole(name, func(file io.Writer) error {
		w := bufio.NewWriter(file)
		var (
			offset  int64
			entries []entry
		)
		for _, c := range changes {
			if c.before.hasContent() {
				data, err := old(&c.before)
				if err != nil {
					c.before.gap = gapUnreadable
				}
				c.before.offset = offset
				n, _ := w.Write(data) // Flush reports the error
				offset += int64(n)
			}
			entries = append(entries, c.before, c.after)
		}
		_, _ = w.Write(binary.LittleEndian.AppendUint64(appendEntries(nil, entries), uint64(offset)))
		return w.Flush()
	})
}

func readRecord(name string) ([]change, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var trailer [8]byte
	end, err := file.Seek(-8, io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, trailer[:])
	}
	start := binary.LittleEndian.Uint64(trailer[:])
	if err != nil || start > uint64(end) {
		return nil, errDamaged
	}
	data := make([]byte, end-int64(start))
	if _, err := file.ReadAt(data, int64(start)); err != nil {
		return nil, err
	}
	entries, err := parseEntries(data)
	if err != nil || len(entries)%2 != 0 {
		return nil, errDamaged
	}
	changes := make([]change, 0, len(entries)/2)
	for pair := range slices.Chunk(entries, 2) {
		if !filepath.IsLocal(pair[0].path) {
			return nil, errDamaged
		}
		changes = append(changes, change{before: pair[0], after: pair[1], record: name})
	}
	return changes, nil
}

// readJournal returns the changes to each path, oldest first, and how many records are damaged.
func readJournal(journal string) (history map[string][]change, damaged int, err error) {
	history = map[string][]change{}
	for _, name := range named(journal, recordSuffix) {
		changes, err := readRecord(filepath.Join(journal, name+recordSuffix))
		if errors.Is(err, errDamaged) {
			damaged++
		} else if err != nil {
			return nil, 0, err
		}
		for _, c := range changes {
			history[c.before.path] = append(history[c.before.path], c)
		}
	}
	return history, damaged, nil
}

func (c *change) old() ([]byte, error) {
	file, err := os.Open(c.record)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return content(file, &c.before)
}

// named lists, in order and without it, the names in dir that end in suffix.
func named(dir, suffix string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), suffix); ok {
			names = append(names, name)
		}
	}
	return names
}

// prompts lists, oldest first, the prompts of a session that have records in that state.
func prompts(session, state string) (seqs []int) {
	for _, name := range named(session, state) {
		if seq, err := strconv.Atoi(name); err == nil && lastRecord(journalPath(session, seq, state)) != "" {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return seqs
}

func lastRecord(journal string) string { return slices.Max(append(named(journal, recordSuffix), "")) }

// compare lists what differs between two snapshots.
func (t *Tracker) compare(before, after *snapshot) (changes []change) {
	if before.tooBig() {
		return []change{{before: before.entries[0], after: entry{path: "."}}}
	}
	r := reader{root: t.policy.Workspace()}
	defer r.close()
	old, now := before.entries, after.entries
	for len(old) > 0 || len(now) > 0 {
		var c change
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].path < now[0].path:
			c, old = change{before: old[0], after: entry{path: old[0].path}}, old[1:]
			// Gone from the snapshot is not gone from the disk, if its folder has outgrown a limit.
			if after.gapAbove(c.before.path) != nil {
				if c.after, _ = r.look(c.before.path); c.after.exists && c.before.gap != covered {
					c.after.gap = c.before.gap
				}
			}
		case len(old) == 0 || now[0].path < old[0].path:
			c, now = change{before: entry{path: now[0].path}, after: now[0]}, now[1:]
			// Nor is new in the snapshot new on the disk, if its folder was left out before.
			if before.gapAbove(c.after.path) != nil {
				continue
			}
		default:
			if old[0].same(&now[0]) {
				old, now = old[1:], now[1:]
				continue
			}
			c, old, now = change{before: old[0], after: now[0]}, old[1:], now[1:]
		}
		if !c.before.same(&c.after) {
			changes = append(changes, c)
		}
	}
	return changes
}

// record adds to a journal the changes since a snapshot.
func (t *Tracker) record(journal string, before *snapshot, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	pack, err := os.Open(filepath.Join(t.dir(), before.pack))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer pack.Close() // a nil file fails each read, which marks those changes as not covered
	return writeRecord(journal, changes, func(e *entry) ([]byte, error) { return content(pack, e) })
}

// disown turns a change that may not be the agent's into a note. A deletion stays, since bringing
// a file back destroys nothing.
func (c *change) disown(why gap) {
	if c.after.exists {
		c.after.gap = why
	}
}
