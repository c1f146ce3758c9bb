package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/all"
	"github.com/penstock/penstock/connectors/remote"
	"github.com/penstock/penstock/engine"
	"github.com/penstock/penstock/engine/node"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/wire"
)

const nodeHelp = `Serve databases and folders, by name, to callers that have the link key. Passwords stay on the node.

Usage:
  penstock node --listen HOST:PORT --key-file FILE --expose NAME=URL... [flags]

Example:
  penstock keygen > link.key
  penstock node --listen 0.0.0.0:7420 --key-file link.key --expose pg=env:PG_URL --expose files=/srv/exports

and then, on another host with the same key:
  penstock copy shop.db penstock://dc2:7420/pg 'penstock://dc2:7420/files/{table}.csv' --key-file link.key
`

func nodeCommand(ctx context.Context, args []string) int {
	if err := runNode(ctx, args); err != nil {
		return fail(err)
	}
	return engine.ExitDone
}

func runNode(ctx context.Context, args []string) error {
	f := newFlags("node", nodeHelp)
	listen := f.String("listen", "127.0.0.1:"+remote.DefaultPort, "the `HOST:PORT` to listen on")
	writable := f.StringArray("expose", nil, "serve a database, file or folder as `NAME=URL`; may be repeated")
	readable := f.StringArray("expose-read", nil, "serve `NAME=URL` only as a source")
	allowSQL := f.StringSlice("allow-sql", nil, "let callers run their own SQL in the database exposed as `NAME`, with all that its login may do")
	peers := f.StringSlice("peer", nil, "a node at `HOST:PORT` that a copy run here with --on may dial")
	resources := f.resources()
	drain := f.Duration("drain", 25*time.Second, "the `TIME` that copies get to finish after SIGTERM or Ctrl-C")
	metrics := f.String("metrics", "", "serve Prometheus metrics, with no login, at http://`HOST:PORT`/metrics")
	logFormat := f.String("log", "text", "the `FORMAT` of the log: text or json")
	if err := f.parseNoArguments(args); err != nil {
		return err
	}
	keys, err := resources.apply()
	if err != nil {
		return err
	} else if len(keys) == 0 {
		return connectors.Usagef("a node needs a link key; make one with `penstock keygen > link.key`, and give --key-file link.key")
	}
	handler := map[string]slog.Handler{"text": slog.NewTextHandler(os.Stderr, nil), "json": slog.NewJSONHandler(os.Stderr, nil)}[*logFormat]
	if handler == nil {
		return connectors.Usagef("--log takes text or json, not %q", *logFormat)
	}
	log := slog.New(handler)
	keyFile := node.NewKeyFile(resources.keyFile, resources.grants, log)
	config := node.Config{
		Drivers: all.Drivers, Memory: int64(resources.memory), Keys: keyFile, Drain: *drain, Log: log,
		Link: wire.Config{Keys: keys, Accepts: keyFile.Current, Rate: flowctl.NewRate(int64(resources.rate)), Log: log},
	}
	var names []string
	for i, text := range slices.Concat(*writable, *readable) {
		exposed, err := node.Expose(all.Drivers, text, i >= len(*writable))
		if err != nil {
			return err
		} else if slices.Contains(names, exposed.Name) {
			return connectors.Usagef("%q is exposed twice; give each a name of its own", exposed.Name)
		}
		exposed.At.RefusesSQL = !slices.Contains(*allowSQL, exposed.Name)
		config.Exposed, names = append(config.Exposed, exposed), append(names, exposed.Name)
	}
	for _, name := range *allowSQL {
		if !slices.Contains(names, name) {
			return connectors.Usagef("--allow-sql %s names nothing that is exposed; give a NAME of --expose", name)
		}
	}
	for _, peer := range *peers {
		config.Peers = append(config.Peers, remote.WithPort(peer))
	}
	if len(names) == 0 && len(config.Peers) == 0 {
		return connectors.Usagef("a node needs something to serve; give --expose NAME=URL")
	}
	listener, err := wire.Listen(remote.WithPort(*listen), config.Link)
	if err != nil {
		return err
	}
	defer listener.Close()
	log.Info("listening", "address", listener.Addr().String(), "names", names)
	n := node.New(config)
	if *metrics != "" {
		socket, err := net.Listen("tcp", *metrics)
		if err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		pages := http.NewServeMux()
		pages.Handle("GET /metrics", n.Metrics())
		server := &http.Server{Handler: pages, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
		defer server.Close()
		go server.Serve(socket)
		log.Info("serving metrics", "metrics", socket.Addr().String())
	}
	return n.Serve(ctx, listener)
}
