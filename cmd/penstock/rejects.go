package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/engine"
)

// rejectsFile writes each reject as a line of JSON, before the copy goes on.
type rejectsFile struct {
	mu   sync.Mutex
	file *os.File
}

// openRejects empties the file at path, if that has only rejects. Without a path
// they go to standard error.
func openRejects(path string, job *engine.Job) (*rejectsFile, error) {
	if path == "" || job.DryRun {
		return &rejectsFile{file: os.Stderr}, nil
	}
	isEndpoint := slices.ContainsFunc(append([]string{job.Source}, job.Targets...), func(text string) bool {
		at, _ := connectors.ParseEndpoint(text)
		return at.URL == nil && filepath.Clean(at.Path) == filepath.Clean(path)
	})
	if isEndpoint {
		return nil, connectors.Usagef("--rejects %s is also the source or a target; name another file", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600) // it holds rows
	if err != nil {
		return nil, connectors.Usagef("--rejects: %w", err)
	}
	r, start := &rejectsFile{file: file}, []byte(`{"table":`)
	if !r.isRegular() {
		return r, nil
	}
	if have, _ := io.ReadAll(io.LimitReader(file, int64(len(start)))); len(have) > 0 && !bytes.Equal(have, start) {
		file.Close()
		return nil, connectors.Usagef("--rejects %s holds something other than rejects; name another file, or remove it", path)
	}
	return r, r.Reset()
}

func (r *rejectsFile) isRegular() bool {
	info, err := r.file.Stat()
	return r.file != os.Stderr && err == nil && info.Mode().IsRegular()
}

func (r *rejectsFile) Add(reject connectors.Reject) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	encoder := json.NewEncoder(r.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reject); err != nil {
		return fmt.Errorf("cannot keep a rejected row: %w", err)
	}
	return nil
}

func (r *rejectsFile) Reset() error {
	if r.isRegular() {
		return r.file.Truncate(0)
	}
	_, err := fmt.Fprintln(os.Stderr, "penstock: reading the source again, so the rejects so far will be repeated")
	return err
}
