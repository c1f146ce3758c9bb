package sqlite

import (
	"context"
	"errors"
	"path/filepath"
)

// openUnchanged opens a file for a dry run, or an empty database in its place.
func openUnchanged(ctx context.Context, path string) (*database, error) {
	mode := readOnly
	switch {
	case !exists(path):
		mode = inMemory
	case !exists(path+"-wal") && !exists(path+"-journal") && mayWrite(path):
		// There is nothing to recover, and only a writer removes the files that reading in WAL mode makes.
		mode = readWrite
	}
	db, err := openDatabase(ctx, path, mode)
	if err != nil {
		return nil, err
	}
	if err := db.Exec("PRAGMA query_only = ON; PRAGMA foreign_keys = OFF; BEGIN"); err != nil {
		return nil, errors.Join(db.explain(err), db.Close())
	}
	return db, nil
}

// missingPermissions are SQLite's only grants. Its journal goes beside the file.
func missingPermissions(path string) (missing []string) {
	if exists(path) && !mayWrite(path) {
		missing = append(missing, "permission to write the file "+filepath.Base(path))
	}
	if !mayWrite(filepath.Dir(path)) {
		missing = append(missing, "permission to make files in the folder of "+filepath.Base(path))
	}
	return missing
}
