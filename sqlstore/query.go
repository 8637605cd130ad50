package sqlstore

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// A querier runs statements, in a transaction or not.
type querier interface {
	exec(ctx context.Context, query string, args ...any) (sql.Result, error)
	query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// handle is what [sql.DB], [sql.Conn] and [sql.Tx] have in common.
type handle interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

type direct struct{ on handle }

func (d direct) exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return d.on.ExecContext(ctx, query, args...)
}

func (d direct) query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return d.on.QueryContext(ctx, query, args...)
}

// prepared compiles each statement when it is first used.
type prepared struct {
	on         handle
	statements sync.Map // by their text
}

func (p *prepared) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	fresh, err := p.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if known, raced := p.statements.LoadOrStore(query, fresh); raced {
		return known.(*sql.Stmt), fresh.Close()
	}
	return fresh, nil
}

func (p *prepared) exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (p *prepared) query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

// each calls use for every row of a query.
func each(ctx context.Context, q querier, use func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := use(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// A scanner reads one row into a value.
type scanner[T any] func(*sql.Rows, *T) error

func column[T any](rows *sql.Rows, into *T) error { return rows.Scan(into) }

func all[T any](ctx context.Context, q querier, scan scanner[T], query string, args ...any) ([]T, error) {
	var found []T
	err := each(ctx, q, func(rows *sql.Rows) error {
		found = append(found, *new(T))
		return scan(rows, &found[len(found)-1])
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return found, nil
}

// one returns the row of a query, or the error missing if there is none.
func one[T any](ctx context.Context, q querier, scan scanner[T], missing error, query string, args ...any) (T, error) {
	found, err := all(ctx, q, scan, query, args...)
	if err != nil {
		return *new(T), err
	}
	if len(found) == 0 {
		return *new(T), missing
	}
	return found[0], nil
}

// change runs a statement, and returns the error untouched if it changed no row.
func change(ctx context.Context, q querier, untouched error, query string, args ...any) error {
	result, err := q.exec(ctx, query, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return untouched
}

// asText lets an id from outside be looked up: PostgreSQL would refuse the query for a stray byte.
func asText(id string) string {
	if !utf8.ValidString(id) || strings.ContainsRune(id, 0) {
		return "\uFFFD"
	}
	return id
}

func rowLimit(limit int) int64 {
	if limit > 0 {
		return int64(limit)
	}
	return math.MaxInt64
}

func fromMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
