package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// chooseTables returns the tables of a listing that a selection asks for.
func chooseTables(listing connectors.Listing, selection connectors.Selection) ([]connectors.TableName, error) {
	listing.Tables = slices.DeleteFunc(slices.Clone(listing.Tables), func(n connectors.TableName) bool {
		return strings.HasPrefix(n.Name, connectors.OwnPrefix)
	})
	var chosen []connectors.TableName
	if len(selection.Tables) == 0 {
		if chosen = matches(listing, "*"); len(chosen) == 0 {
			return nil, fmt.Errorf("there is no table to copy without -t; %s", whatThereIs(listing))
		}
	}
	for _, pattern := range selection.Tables {
		found := matches(listing, pattern)
		if len(found) == 0 {
			return nil, fmt.Errorf("no table matches %q; %s", pattern, whatThereIs(listing))
		}
		chosen = append(chosen, found...)
	}
	skipped := map[connectors.TableName]bool{}
	for _, pattern := range selection.Exclude {
		found := matches(listing, pattern)
		if len(found) == 0 {
			return nil, fmt.Errorf("no table matches --exclude %q; %s", pattern, whatThereIs(listing))
		}
		for _, name := range found {
			skipped[name] = true
		}
	}
	chosen = slices.DeleteFunc(chosen, func(name connectors.TableName) bool {
		defer func() { skipped[name] = true }() // a table that two patterns match is copied once
		return skipped[name]
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--exclude leaves no table to copy")
	}
	return chosen, nil
}

// findTables looks for the tables that a copy would have made. A single file has
// the name that the user gave it, whatever its table's was.
func findTables(listing connectors.Listing, wanted []connectors.TableName, isDatabase bool) (found, missing []connectors.TableName) {
	if !isDatabase && len(wanted) == 1 && len(listing.Tables) == 1 {
		return listing.Tables, nil
	}
	plain := func(name connectors.TableName) string {
		return strings.TrimPrefix(name.String(), listing.DefaultSchema+".")
	}
	exact, folded := map[string]connectors.TableName{}, map[string]connectors.TableName{}
	for _, name := range slices.Concat(listing.Tables, listing.Others) {
		exact[plain(name)], folded[strings.ToLower(plain(name))] = name, name
	}
	for _, name := range wanted {
		if have := cmp.Or(exact[plain(name)], folded[strings.ToLower(plain(name))]); have.Name != "" {
			found = append(found, have)
		} else {
			missing = append(missing, name)
		}
	}
	return found, missing
}

// matches returns the tables that a name or glob stands for. Letter case counts
// unless nothing would match.
func matches(listing connectors.Listing, pattern string) (found []connectors.TableName) {
	candidates := listing.Tables
	if !strings.ContainsAny(pattern, "*?") {
		candidates = slices.Concat(candidates, listing.Others)
	}
	glob := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
	for _, flags := range []string{"(?s)", "(?si)"} {
		expression := regexp.MustCompile(flags + "^" + glob + "$")
		for _, name := range candidates {
			schema := name.Schema
			if schema == "" {
				schema = listing.DefaultSchema
			}
			if schema == listing.DefaultSchema && expression.MatchString(name.Name) ||
				schema != "" && strings.Contains(pattern, ".") && expression.MatchString(schema+"."+name.Name) {
				found = append(found, name)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

func whatThereIs(listing connectors.Listing) string {
	const most = 20
	all := slices.Concat(listing.Tables, listing.Others)
	if len(all) == 0 {
		return "the source has no tables, so check that it is the right one"
	}
	var names []string
	for _, name := range all[:min(len(all), most)] {
		names = append(names, name.String())
	}
	if len(all) > most {
		names = append(names, fmt.Sprintf("and %d more", len(all)-most))
	}
	return "choose from " + strings.Join(names, ", ")
}
