package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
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
	// Settled, once all targets have published, has the runs that did so.
	Settled []string `json:"settled,omitempty"`
}

func (r receipt) entry(table connectors.TableName, plan connectors.Plan) connectors.Entry {
	return connectors.Entry{Table: table, Key: receiptKey + plan.Receipt, Value: asJSON(r)}
}

// commandHash is what a rerun knows its receipts by. It leaves out whatever a user
// may mend after a failure, such as a target's address, a --cast or the list of
// tables, since the rows that were published would then come twice.
func commandHash(job *Job, source connectors.Endpoint) string {
	from := source.String()
	if (source.Scheme == "file" || source.Scheme == "sqlite") && source.Root == nil && !source.IsPipe() {
		from, _ = filepath.Abs(source.Path) // which fails only where the file cannot be read either
	}
	if source.Scheme == "gen" {
		from += source.Options.Encode()
	}
	var tables []string
	if job.Into != "" { // and several may take turns to go into one
		tables = job.Tables
	}
	return hashOf([]any{from, tables, job.Query, job.Where, job.Limit, cmp.Or(job.Mode, connectors.Create)})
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
	var changed []connectors.Entry
	entries, err := journal.Recall(ctx, tableNames(plan.Tables))
	if err != nil {
		return nil, err
	}
	receipts := receiptsOf(plan, entries)
	for _, table := range plan.Tables {
		// A fault may have left an empty journal, which erasing nothing removes.
		r, found := receipts[table.Name]
		if r.Settled = plan.Runs; !found && plan.Chore == connectors.Forget || found && (plan.Runs == nil || slices.Contains(plan.Runs, r.Run)) {
			changed = append(changed, r.entry(table.Name, plan))
		}
	}
	if plan.Chore == connectors.Forget {
		return nil, journal.Record(ctx, changed, nil)
	} else if changed != nil {
		err = journal.Record(ctx, nil, changed)
	}
	return nil, err
}

// standing drops the receipts of tables that have since lost their rows, and so are to be loaded again.
func standing(receipts map[connectors.TableName]receipt, plan connectors.Plan, existing []*connectors.Existing) (map[connectors.TableName]receipt, error) {
	for i, table := range plan.Tables {
		r := receipts[table.Name]
		open, emptied := !r.Lasting && r.Run != plan.Run && r.Settled == nil, existing[i] != nil && !existing[i].HasRows && r.Rows > 0
		if open && emptied && plan.Mode == connectors.Append { // a reader may have taken them
			return nil, fmt.Errorf("table %s is empty, though a try of this command that did not end appended %d rows to it; "+
				"to append them again, run `penstock unfinished --clear` on this target; if they were used up, load only the other targets first", table.Name, r.Rows)
		} else if open && (existing[i] == nil || emptied) || plan.DryRun && r.Settled != nil {
			delete(receipts, table.Name)
		}
	}
	return receipts, nil
}

// outdated picks the receipts of unfinished copies, which mean nothing once their tables are replaced.
func outdated(entries []connectors.Entry) []connectors.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e connectors.Entry) bool {
		var r receipt
		return !strings.HasPrefix(e.Key, receiptKey) || json.Unmarshal([]byte(e.Value), &r) != nil || r.Lasting
	})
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
