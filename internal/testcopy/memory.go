// Package testcopy gives tests a database in memory, whose steps they can hold
// up or fail, and nodes to copy through.
package testcopy

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// Null is NULL in a Table's rows.
const Null = "\x00NULL"

// Table is a table with its values in their text forms.
type Table struct {
	connectors.Table
	Rows [][]string
}

// NewTable takes columns such as "id bigint", of which the first is the key.
func NewTable(name string, columns []string, rows ...[]string) *Table {
	t := &Table{Rows: rows}
	t.Name.Name, t.PrimaryKey = name, []int{0}
	for _, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		parsed, err := codec.ParseType(typeName)
		if err != nil {
			panic(err)
		}
		t.Columns = append(t.Columns, connectors.Column{Name: name, Type: parsed})
	}
	return t
}

// Emptied returns the table without its rows.
func (t *Table) Emptied() *Table { return &Table{Table: t.Table} }

// Sorted returns the rows in one order, whatever order they came in.
func (t *Table) Sorted() [][]string {
	if t == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(t.Rows), slices.Compare)
}

// Step is a point in a copy at which a Memory calls its Hook.
type Step string

// BeforeRow is a step of a source, and the others of a target.
const (
	BeforeRow     Step = "row"
	BeforeBatch   Step = "batch"
	BeforeFinish  Step = "finish"
	BeforePublish Step = "publish"
)

// Memory is a database that serves as source and as target.
type Memory struct {
	// Hook, if set, may wait, and fails the step by returning an error.
	Hook func(ctx context.Context, step Step) error
	// Miscount is added to the rows that each Load says it stored.
	Miscount int64

	mu     sync.Mutex
	tables map[string]*Table
}

// NewMemory returns a database with these tables.
func NewMemory(tables ...*Table) *Memory {
	m := &Memory{tables: map[string]*Table{}}
	for _, t := range tables {
		m.tables[t.Name.String()] = t
	}
	return m
}

// Table returns a published table, or nil.
func (m *Memory) Table(name string) *Table {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tables[name]
}

// Names lists the published tables.
func (m *Memory) Names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.tables))
}

func (m *Memory) step(ctx context.Context, step Step) error {
	if m.Hook == nil {
		return nil
	}
	return m.Hook(ctx, step)
}

// Memories serves each database as mem://NAME.
type Memories map[string]*Memory

// Driver returns the driver of the databases.
func (ms Memories) Driver() connectors.Driver {
	return connectors.Driver{
		Schemes: []string{"mem"},
		OpenSource: func(_ context.Context, at connectors.Endpoint, _ connectors.Options) (connectors.Source, error) {
			return &source{Memory: ms[at.URL.Host]}, nil
		},
		OpenTarget: func(_ context.Context, at connectors.Endpoint, options connectors.Options) (connectors.Target, error) {
			return &target{Memory: ms[at.URL.Host], lanes: options.Lanes}, at.CheckOptions()
		},
	}
}
