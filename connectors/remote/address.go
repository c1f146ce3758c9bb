package remote

import (
	"maps"
	"net"
	"os"
	"strings"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/wire"
)

// DefaultPort is where a node listens unless told otherwise.
const DefaultPort = "7420"

// Node is a node as a caller names it.
type Node struct {
	// Address is HOST:PORT.
	Address string
	// KeyFile, if set, holds the key for this node alone.
	KeyFile string
}

// Locate splits a penstock:// endpoint into its node and the place there.
func Locate(at connectors.Endpoint) (Node, Place, error) {
	name, path, _ := strings.Cut(at.Path, "/")
	if at.URL.Hostname() == "" || name == "" || at.URL.User != nil {
		return Node{}, Place{}, connectors.Usagef("%s is not of the form penstock://HOST:PORT/NAME, "+
			"where NAME is what the node was given in --expose NAME=URL", at)
	}
	place := Place{Name: name, Path: path, Options: maps.Clone(at.Options)}
	place.Options.Del("key-file")
	return Node{Address: WithPort(at.URL.Host), KeyFile: at.Options.Get("key-file")}, place, nil
}

// WithPort adds the default port to an address that has none.
func WithPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), DefaultPort)
	}
	return address
}

// ReadGrants reads a key file. Its errors are of the class ErrUsage.
func ReadGrants(path string) ([]wire.Grant, error) {
	text, err := os.ReadFile(path)
	if _, notAKey := wire.ParseKeys(path); err != nil && notAKey == nil {
		return nil, connectors.Usagef("--key-file takes a file's path, not the key itself; a key's text goes in PENSTOCK_KEY")
	} else if err != nil {
		return nil, connectors.Usagef("cannot read the key file: %w; `penstock keygen > link.key` makes one", err)
	}
	keys, err := wire.ParseGrants(string(text))
	if err != nil {
		return nil, connectors.Usagef("key file %s: %w", path, err)
	}
	return keys, nil
}
