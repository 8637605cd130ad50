package sqlstore

import "context"

// FreezeWriting calls meanwhile in the middle of a transaction that has locked the session.
func (s *Store) FreezeWriting(ctx context.Context, id string, meanwhile func()) error {
	return s.writer.write(ctx, func(ctx context.Context, tx querier) error {
		err := post(ctx, tx, id, "", []byte("{}"))
		meanwhile()
		return err
	})
}

var ListQuery = listQuery
