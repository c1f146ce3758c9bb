package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// fixInstant starts up to that many sessions that see the same rows, and tells the
// snapshot what it could not do.
func (s *source) fixInstant(ctx context.Context, readers int, snapshot *connectors.Snapshot) (err error) {
	if slices.ContainsFunc(s.tables, (*sourceTable).lacksSnapshots) {
		err = s.freeze(ctx, snapshot)
	} else if readers > 1 {
		if err = s.beginTogether(ctx, readers); err == nil {
			return s.holdDefinitions(ctx)
		} else if refused(err) {
			note := fmt.Sprintf("one reader reads everything, because several need a moment's LOCK TABLES to share a snapshot: %v", err)
			snapshot.Notes, err = append(snapshot.Notes, note), nil
		}
	}
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return err
	}
	return s.holdDefinitions(ctx)
}

func (t *sourceTable) lacksSnapshots() bool { return isTable(t.kind) && !t.transactional }

// beginTogether keeps writers out while each session takes its snapshot. If it
// fails, one session is left.
func (s *source) beginTogether(ctx context.Context, readers int) (err error) {
	defer func() {
		if err != nil {
			for _, c := range s.sessions[1:] {
				c.close()
			}
			s.sessions = s.sessions[:1]
		}
	}()
	lock, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer lock.close()
	for len(s.sessions) < readers {
		c, err := s.connect(ctx)
		if refused(err) && len(s.sessions) > 1 {
			break // the user has no more connections
		} else if err != nil {
			return err
		}
		s.sessions = append(s.sessions, c)
	}
	if err := lockForReading(ctx, lock, s.tables, "1"); err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	return lock.exec(ctx, "UNLOCK TABLES") // its success shows that the lock held throughout
}

// freeze keeps writers out of the tables that have no snapshots, until Close.
func (s *source) freeze(ctx context.Context, snapshot *connectors.Snapshot) (err error) {
	var tables []*sourceTable
	var names []string
	for _, t := range s.tables {
		if t.lacksSnapshots() {
			tables, names = append(tables, t), append(names, fmt.Sprintf("%s (%s)", t.name.Name, t.engine))
		}
	}
	if s.frozen, err = s.connect(ctx); err != nil {
		return err
	}
	listed := strings.Join(names, ", ")
	if err := lockForReading(ctx, s.frozen, tables, lockWaitSeconds); denied(err) {
		snapshot.Caveats = append(snapshot.Caveats, "these tables have no snapshots, and without the LOCK TABLES privilege each is read as it is when its turn comes: "+listed)
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", listed, err)
	} else {
		snapshot.Notes = append(snapshot.Notes, "these tables have no snapshots, so one reader reads them, and their writers wait until it is done: "+listed)
	}
	return nil
}

func lockForReading(ctx context.Context, c *conn, tables []*sourceTable, seconds string) error {
	var locks []string
	for _, t := range tables {
		if lock := qualified(t.name) + " READ"; !slices.Contains(locks, lock) {
			locks = append(locks, lock)
		}
	}
	// Only outside autocommit does InnoDB wait for the writers that have yet to commit.
	return c.exec(ctx, "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = "+seconds+", innodb_lock_wait_timeout = "+seconds,
		"LOCK TABLES "+strings.Join(locks, ", "))
}

func (s *source) begin(ctx context.Context) error {
	for _, c := range s.sessions {
		if err := c.exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); err != nil {
			return err
		}
	}
	return nil
}

// holdDefinitions keeps the tables from being altered or renamed between
// chunks. It also fails if the user's grants hid a column from the catalog.
func (s *source) holdDefinitions(ctx context.Context) error {
	for _, t := range s.tables {
		all := "*"
		if s.request.Query != "" {
			break // it is read in one piece
		} else if len(t.picked) < len(t.columns) {
			all = "1"
		}
		for _, c := range s.sessions {
			if err := s.sessionFor(t, c).exec(ctx, "SELECT "+all+" FROM "+t.sql+" LIMIT 0"); err != nil {
				return fmt.Errorf("table %s: %w", t.name, err)
			}
		}
	}
	return nil
}

// sessionFor returns the session that reads t. Any but the one that locked a
// table would queue behind the writers that wait for it.
func (s *source) sessionFor(t *sourceTable, own *conn) *conn {
	if t.lacksSnapshots() {
		return s.frozen
	}
	return own
}
