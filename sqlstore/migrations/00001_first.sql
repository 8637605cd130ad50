-- Times are microseconds since 1970. Text that may hold any byte is BYTEA.

CREATE TABLE sessions (
	id           TEXT COLLATE "C" PRIMARY KEY,
	owner        TEXT NOT NULL,
	workspace    BYTEA NOT NULL,
	parent       TEXT NOT NULL,
	created      BIGINT NOT NULL,
	updated      BIGINT NOT NULL,
	title        BYTEA NOT NULL,
	status       TEXT NOT NULL,
	seq          BIGINT NOT NULL,
	turns        BIGINT NOT NULL,
	cost_usd     DOUBLE PRECISION NOT NULL,
	cost_unknown BOOLEAN NOT NULL,
	input        BIGINT NOT NULL,
	cache_read   BIGINT NOT NULL,
	cache_write  BIGINT NOT NULL,
	output       BIGINT NOT NULL,
	posted       BIGINT NOT NULL DEFAULT 0
) /* WITHOUT ROWID */;
CREATE INDEX sessions_by_time ON sessions (parent, updated, id);
CREATE INDEX sessions_by_owner ON sessions (owner, parent, updated, id) WHERE owner <> '';
CREATE INDEX sessions_running ON sessions (owner, id) WHERE status = 'running';

CREATE TABLE events (
	session TEXT COLLATE "C" NOT NULL,
	seq     BIGINT NOT NULL,
	data    BYTEA NOT NULL,
	PRIMARY KEY (session, seq)
);

CREATE TABLE inbox (
	session TEXT COLLATE "C" NOT NULL,
	posted  BIGINT NOT NULL,
	owner   TEXT NOT NULL,
	data    BYTEA NOT NULL,
	PRIMARY KEY (session, posted)
) /* WITHOUT ROWID */;
CREATE INDEX inbox_by_owner ON inbox (owner);

CREATE TABLE post_keys (
	session TEXT COLLATE "C" NOT NULL,
	hash    TEXT NOT NULL,
	PRIMARY KEY (session, hash)
) /* WITHOUT ROWID */;

CREATE TABLE tokens (
	id      TEXT PRIMARY KEY,
	hash    TEXT NOT NULL,
	owner   TEXT NOT NULL,
	created BIGINT NOT NULL
) /* WITHOUT ROWID */;

-- A reminder that is over keeps its row, so that adding it again does nothing.
CREATE TABLE reminders (
	id      TEXT COLLATE "C" PRIMARY KEY,
	session TEXT COLLATE "C" NOT NULL,
	owner   TEXT NOT NULL,
	text    BYTEA NOT NULL,
	due     BIGINT NOT NULL,
	pending BOOLEAN NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX reminders_by_due ON reminders (due) WHERE pending;
CREATE INDEX reminders_by_owner ON reminders (owner, due) WHERE pending;
CREATE INDEX reminders_by_session ON reminders (session);

CREATE TABLE daily_spend (
	owner        TEXT NOT NULL,
	day          TEXT NOT NULL,
	turns        BIGINT NOT NULL,
	cost_usd     DOUBLE PRECISION NOT NULL,
	cost_unknown BOOLEAN NOT NULL,
	input        BIGINT NOT NULL,
	cache_read   BIGINT NOT NULL,
	cache_write  BIGINT NOT NULL,
	output       BIGINT NOT NULL,
	PRIMARY KEY (owner, day)
) /* WITHOUT ROWID */;
