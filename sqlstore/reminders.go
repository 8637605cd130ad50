package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/dolgo-agent/dolgo"
)

// ErrNoReminder is the error for a reminder that is unknown, cancelled or finished.
var ErrNoReminder = errors.New("no such reminder")

// A Reminder is text to be shown in a session at a time. It is pending until it is cancelled or
// finished, or its session is deleted.
type Reminder struct {
	ID      string    `json:"id"` // unique in the store
	Session string    `json:"session"`
	Owner   string    `json:"owner,omitempty"`
	Text    string    `json:"text"`
	Due     time.Time `json:"due"` // comes back in UTC, in whole microseconds
}

const pendingReminders = "SELECT id, session, owner, text, due FROM reminders WHERE pending"

func scanReminder(rows *sql.Rows, r *Reminder) error {
	var due int64
	err := rows.Scan(&r.ID, &r.Session, &r.Owner, &r.Text, &due)
	r.Due = fromMicros(due)
	return err
}

// lockSession keeps a session from being deleted until the transaction ends.
func lockSession(ctx context.Context, tx querier, id string) error {
	return change(ctx, tx, dolgo.ErrNotFound, "UPDATE sessions SET posted = posted WHERE id = $1", asText(id))
}

// AddReminder stores a reminder, unless its ID was used before, even by one that is over.
func (s *Store) AddReminder(ctx context.Context, r Reminder) error {
	if r.ID == "" {
		return errors.New("a reminder needs an id")
	}
	return s.writer.write(ctx, func(ctx context.Context, tx querier) error {
		if err := lockSession(ctx, tx, r.Session); err != nil {
			return err
		}
		return change(ctx, tx, nil, `INSERT INTO reminders (id, session, owner, text, due, pending)
			VALUES ($1, $2, $3, $4, $5, TRUE) ON CONFLICT DO NOTHING`, r.ID, r.Session, r.Owner, []byte(r.Text), r.Due.UnixMicro())
	})
}

// Reminders lists an owner's pending reminders, soonest first.
func (s *Store) Reminders(ctx context.Context, owner string) ([]Reminder, error) {
	return all(ctx, s.reader, scanReminder, pendingReminders+" AND owner = $1 ORDER BY due, id", owner)
}

// CancelReminder ends a pending reminder of this owner, or returns [ErrNoReminder].
func (s *Store) CancelReminder(ctx context.Context, owner, id string) error {
	return s.writer.write(ctx, func(ctx context.Context, tx querier) error {
		return change(ctx, tx, ErrNoReminder, "UPDATE reminders SET pending = FALSE WHERE pending AND id = $1 AND owner = $2", asText(id), owner)
	})
}

// NextReminder returns when the first pending reminder is due, or the zero time if there is none.
func (s *Store) NextReminder(ctx context.Context) (time.Time, error) {
	first, err := one(ctx, s.reader, scanReminder, nil, pendingReminders+" ORDER BY due LIMIT 1")
	return first.Due, err
}

// DueReminders lists everyone's pending reminders that are due by now, soonest first; at most
// limit, if it is positive.
func (s *Store) DueReminders(ctx context.Context, now time.Time, limit int) ([]Reminder, error) {
	return all(ctx, s.reader, scanReminder, pendingReminders+" AND due <= $1 ORDER BY due, id LIMIT $2", now.UnixMicro(), rowLimit(limit))
}

// DeliverReminder puts a pending reminder in its session's inbox, once however often it is
// called, or returns [ErrNoReminder]. The reminder stays pending until [Store.FinishReminder], so
// whatever the caller does in between is done again after a crash.
func (s *Store) DeliverReminder(ctx context.Context, id string) (r Reminder, err error) {
	err = s.writer.write(ctx, func(ctx context.Context, tx querier) (err error) {
		if r, err = one(ctx, tx, scanReminder, ErrNoReminder, pendingReminders+" AND id = $1", asText(id)); err != nil {
			return err
		}
		data, err := dolgo.Event{Type: dolgo.EventReminder, Text: r.Text}.MarshalJSON()
		if err != nil {
			return err
		}
		// The keys of Post are bare digests, so no client can use this one up.
		return post(ctx, tx, r.Session, "reminder "+digest(id), data)
	})
	if errors.Is(err, dolgo.ErrNotFound) {
		err = ErrNoReminder
	}
	return r, err
}

// FinishReminder ends a reminder that was delivered. It does nothing to one that is over.
func (s *Store) FinishReminder(ctx context.Context, id string) error {
	return s.writer.write(ctx, func(ctx context.Context, tx querier) error {
		return change(ctx, tx, nil, "UPDATE reminders SET pending = FALSE WHERE id = $1", asText(id))
	})
}
