package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/penstock/penstock/codec/digest"
	"github.com/penstock/penstock/connectors"
)

const receiptKey = "receipt/"

// receipt says that a table was published, and with what.
type receipt struct {
	Digest   digest.Sum `json:"digest"`
	Verbatim bool       `json:"verbatim,omitempty"`
	Rows     int64      `json:"rows"`
	Rejected int64      `json:"rejected,omitempty"`
	// Run and Lasting are those of the plan.
	Run     string `json:"run"`
	Lasting bool   `json:"lasting,omitempty"`
	Settled bool   `json:"settled,omitempty"`
}

func (r receipt) entry(table connectors.TableName, plan connectors.Plan) connectors.Entry {
	return connectors.Entry{Table: table, Key: receiptKey + plan.Receipt, Value: asJSON(r)}
}

// receiptsOf picks the receipts of a plan's command.
func receiptsOf(plan connectors.Plan, entries []connectors.Entry) map[connectors.TableName]receipt {
	receipts := map[connectors.TableName]receipt{}
	for _, e := range entries {
		var r receipt
		if plan.Receipt != "" && e.Key == receiptKey+plan.Receipt && json.Unmarshal([]byte(e.Value), &r) == nil {
			receipts[e.Table] = r
		}
	}
	return receipts
}

func tableNames(tables []connectors.Table) []connectors.TableName {
	names := make([]connectors.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	return names
}

// doChore does a plan's chore in one target.
func doChore(ctx context.Context, journal connectors.Journal, plan connectors.Plan) ([]connectors.Unfinished, error) {
	if plan.Chore == connectors.List || plan.Chore == connectors.Clear {
		return findUnfinished(ctx, journal, plan.Chore == connectors.Clear)
	}
	entries, err := journal.Recall(ctx, tableNames(plan.Tables))
	var changed []connectors.Entry
	for table, r := range receiptsOf(plan, entries) {
		r.Settled = true
		changed = append(changed, r.entry(table, plan))
	}
	if err != nil || changed == nil {
		return nil, err
	} else if plan.Chore == connectors.Settle {
		return nil, journal.Record(ctx, nil, changed)
	}
	return nil, journal.Record(ctx, changed, nil)
}

// findUnfinished leaves out the receipts of a --run-id, which are meant to stay.
func findUnfinished(ctx context.Context, journal connectors.Journal, remove bool) (found []connectors.Unfinished, err error) {
	entries, err := journal.Recall(ctx, nil)
	if err != nil {
		return nil, err
	}
	leftovers, err := journal.Leftovers(ctx, remove)
	if err != nil {
		return nil, err
	}
	for _, left := range leftovers {
		found = append(found, connectors.Unfinished{Leftover: left})
	}
	var erase []connectors.Entry
	for _, e := range entries {
		at := slices.IndexFunc(found, func(u connectors.Unfinished) bool { return strings.Contains(u.Name, e.Table.StagingPrefix()) })
		var r receipt
		json.Unmarshal([]byte(e.Value), &r) // a ledger's row has rows too, and its header has none
		if strings.HasPrefix(e.Key, receiptKey) && !r.Lasting {
			found = append(found, connectors.Unfinished{Table: e.Table.String(), Rows: r.Rows, Receipt: true})
			erase = append(erase, e)
		} else if !strings.HasPrefix(e.Key, connectors.StagedKey) {
			continue
		} else if at >= 0 {
			found[at].Table, found[at].Rows = e.Table.String(), found[at].Rows+r.Rows
		}
		if e.Key == connectors.StagedKey && (at < 0 || !found[at].InUse) {
			erase = append(erase, e)
		}
	}
	if remove && erase != nil {
		err = journal.Record(ctx, erase, nil)
	}
	return found, err
}
