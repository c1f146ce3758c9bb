package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/penstock/penstock/bench/relay"
	"github.com/penstock/penstock/internal/testdb"
	"github.com/penstock/penstock/wire"
)

// lab is the servers, and a shell whose variables name them.
type lab struct {
	settings
	dir      string
	env      []string
	cleanups []func()
}

// shellPrelude lets scripts say "maria src" and "maria dst".
const shellPrelude = `set -euo pipefail
maria() { mariadb --no-defaults -h127.0.0.1 -P$MY_PORT -u$MY_USER --skip-ssl --default-character-set=utf8mb4 --local-infile "$@"; }
`

func newLab(s settings) *lab {
	l := &lab{settings: s, dir: must(os.MkdirTemp("", "penstock-bench-"))}
	l.cleanups = append(l.cleanups, func() { os.RemoveAll(l.dir) })
	build := exec.Command("go", "build", "-o", filepath.Join(l.dir, "penstock"), "./cmd/penstock")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	pg := must(testdb.StartPostgres(testdb.Options{Durable: true}))
	l.cleanups = append(l.cleanups, pg.Stop)
	maria := must(testdb.StartMariaDB(testdb.Options{Durable: true}))
	l.cleanups = append(l.cleanups, maria.Stop)
	login := must(url.Parse(maria.URL("")))
	password, _ := login.User.Password()
	l.env = append(os.Environ(), "PATH="+l.dir+":"+os.Getenv("PATH"), "PENSTOCK_KEY="+wire.NewKey().Text(), "PGTZ=UTC", "TMPDIR="+l.dir,
		"PG_SRC="+pg.URL("src"), "PG_DST="+pg.URL("dst"), "MY_SRC="+maria.URL("src"), "MY_DST="+maria.URL("dst"),
		"MY_PORT="+login.Port(), "MY_USER="+login.User.Username(), "MYSQL_PWD="+password)
	l.shell("psql -X '" + pg.URL("") + "' -c 'CREATE DATABASE src' -c 'CREATE DATABASE dst'; maria -e 'CREATE DATABASE src; CREATE DATABASE dst'")

	slowPG := must(url.Parse(pg.URL("dst")))
	slowPG.Host = l.relay(slowPG.Host, slowLink)
	socat := must(net.Listen("tcp", "127.0.0.1:0"))
	socat.Close()
	node, _ := l.node("--expose", "pg=env:PG_DST", "--expose", "null=null:")
	l.env = append(l.env, "NODE="+node, "SLOW_NODE="+l.relay(node, slowLink), "LONG_NODE="+l.relay(node, longLink),
		"SLOW_PG_DST="+slowPG.String(), "SLOW_SOCAT="+l.relay(socat.Addr().String(), slowLink),
		"SOCAT_PORT="+strconv.Itoa(socat.Addr().(*net.TCPAddr).Port))
	return l
}

func (l *lab) close() {
	for i := range l.cleanups {
		l.cleanups[len(l.cleanups)-1-i]()
	}
}

func (l *lab) command(script string) *exec.Cmd {
	command := exec.Command("bash", "-c", shellPrelude+script)
	command.Dir, command.Env = l.dir, l.env
	return command
}

// shell runs a script, and returns its standard output.
func (l *lab) shell(script string) string {
	output, _ := finish(l.command(script))
	return output
}

func finish(command *exec.Cmd) (string, *os.ProcessState) {
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		panic(fmt.Sprintf("%v\n%.3000s\n%.2000s\n%.2000s", err, command, output, &stderr))
	}
	return strings.TrimSpace(string(output)), command.ProcessState
}

func (l *lab) relay(to string, link relay.Link) string {
	r := must(relay.Listen(to, link))
	l.cleanups = append(l.cleanups, func() { r.Close() })
	return r.Addr().String()
}

// node starts a node, and returns its address and its process.
func (l *lab) node(args ...string) (string, *os.Process) {
	command := l.command("exec penstock node --listen 127.0.0.1:0 " + strings.Join(args, " "))
	log := bufio.NewReader(must(command.StderrPipe()))
	check(command.Start())
	l.cleanups = append(l.cleanups, func() {
		command.Process.Kill()
		command.Wait()
	})
	line := must(log.ReadString('\n'))
	go io.Copy(io.Discard, log)
	return regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(line)[1], command.Process
}
