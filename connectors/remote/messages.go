// Package remote reads and loads what lies behind a node. It also holds the
// messages and the row stream that both ends of a link share, which
// docs/node-protocol.md specifies.
package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

// CommandWindow is the credit that each end gives the other's commands.
const CommandWindow = 1 << 20

// Request is a command of a session. Exactly one field is set.
type Request struct {
	Read  *Read  `json:"read,omitempty"`
	Write *Write `json:"write,omitempty"`
	Run   *Run   `json:"run,omitempty"`
	// Echo asks for an empty answer to each of that many data messages.
	Echo int `json:"echo,omitempty"`

	// These follow a Read. Each Stream but the first has a new data stream.
	Stream  connectors.Needs        `json:"stream,omitempty"`
	Compare []connectors.Comparison `json:"compare,omitempty"`
	// Suspend stops a Write, and has what it loaded kept for a later one.
	Suspend bool `json:"suspend,omitempty"`
}

// Discard is a name that every node has. It counts rows and discards them.
const Discard = "null:"

// Place is a name that a node exposes or, if that is a folder, a path in it.
type Place struct {
	Name    string     `json:"name"`
	Path    string     `json:"path,omitempty"`
	Options url.Values `json:"options,omitempty"`
}

// Read asks a node for the rows of a source.
type Read struct {
	From      Place                `json:"from"`
	Selection connectors.Selection `json:"selection"`
	// BatchBytes is the largest batch that the caller wants.
	BatchBytes int      `json:"batch_bytes"`
	Compress   Compress `json:"compress,omitempty"`
	Rate       int64    `json:"rate,omitempty"`
}

// Write asks a node to load one stream of rows into targets.
type Write struct {
	To   []Place         `json:"to"`
	Plan connectors.Plan `json:"plan"`
}

// Run asks a node to run a whole copy.
type Run struct {
	// Self is the address by which the job's endpoints name the node itself.
	Self string          `json:"self"`
	Job  json.RawMessage `json:"job"`
	// Caller is the same when one process dials again.
	Caller string `json:"caller"`
	// Again says that this caller has seen the copy under way.
	Again bool `json:"again,omitempty"`
}

// Reply is what a node says in a session, any number of times.
type Reply struct {
	Contents *connectors.Contents `json:"contents,omitempty"`
	Statuses []connectors.Status  `json:"statuses,omitempty"`
	Needs    connectors.Needs     `json:"needs,omitempty"`
	// Answer ends a Stream or a Compare, after which the source can be read again.
	Answer  *Answer             `json:"answer,omitempty"`
	Report  json.RawMessage     `json:"report,omitempty"`
	Waits   Waits               `json:"waits,omitzero"`
	Failure *connectors.Failure `json:"failure,omitempty"`
	// Reject is set in a reply of its own.
	Reject *Reject `json:"reject,omitempty"`
	// Last says that the node has let go of the session's source and targets.
	Last bool `json:"last,omitempty"`
}

// Answer has what a Compare asked for.
type Answer struct {
	Summaries []connectors.Summary `json:"summaries,omitempty"`
}

// Reject is a row that was set aside on a node or, without a Row, says that those
// so far are void.
type Reject struct {
	// Target is an index of Write.To.
	Target int                `json:"target,omitempty"`
	Row    *connectors.Reject `json:"row,omitempty"`
}

// Waits is how long a sender of rows has waited in all.
type Waits struct {
	ForLink   time.Duration `json:"for_link"`
	ForCredit time.Duration `json:"for_credit"`
}

// Say sends a Request or a Reply.
func Say(ctx context.Context, commands *wire.Stream, message any) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return commands.Send(ctx, text)
}

// Hear receives a Request or a Reply.
func Hear[Message Request | Reply](ctx context.Context, commands *wire.Stream) (message Message, err error) {
	buffer, err := commands.Recv(ctx)
	if err != nil {
		return message, err
	}
	defer flowctl.Put(buffer)
	if err := json.Unmarshal(buffer.B, &message); err != nil {
		return message, fmt.Errorf("the other end sent a malformed command: %w", err)
	}
	return message, nil
}
