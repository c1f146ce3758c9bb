// Package testdb runs private database servers for tests and benchmarks.
package testdb

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// Options says how a server is run.
type Options struct {
	// Durable keeps the server's defaults, for benchmarks. Otherwise it is
	// small, and does not sync to disk.
	Durable bool
	// Args are added to the server's command line.
	Args []string
}

// system is what differs between kinds of server.
type system struct {
	scheme, admin, adminDatabase string
	// halt stops the server at once, and leaves nothing in shared memory.
	halt syscall.Signal
	// newDatabase returns the statements that make a database and its owner.
	newDatabase func(name, password string) []string
	run         func(url, sql string) ([][]string, error)
}

// Server is a running server, with its data in a folder of its own.
type Server struct {
	*system
	dir, port, password string
	attributes          *syscall.SysProcAttr
	databases           atomic.Int32

	process  *os.Process
	exited   chan struct{}
	watchdog *exec.Cmd
	lifeline io.Closer
}

// start runs the command that setUp returns, and waits until it takes logins.
func start(kind *system, setUp func(*Server) (*exec.Cmd, error)) (*Server, error) {
	dir, err := os.MkdirTemp("", "testdb-")
	if err != nil {
		return nil, err
	}
	s := &Server{system: kind, dir: dir, password: rand.Text(), exited: make(chan struct{})}
	if err := s.launch(setUp); err != nil {
		log, _ := os.ReadFile(s.path("log"))
		s.Stop()
		return nil, fmt.Errorf("starting a %s server: %w\n%s", kind.scheme, err, log)
	}
	return s, nil
}

func (s *Server) launch(setUp func(*Server) (*exec.Cmd, error)) (err error) {
	if s.attributes, err = unprivileged(s.dir); err != nil {
		return err
	}
	// The port is held while the data folder is made, which takes a while.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	server, err := setUp(s)
	listener.Close()
	if err != nil {
		return err
	}
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return err
	}
	s.process = server.Process
	go func() {
		server.Wait()
		close(s.exited)
	}()
	if err := s.watch(); err != nil {
		return err
	}
	return s.awaitLogin()
}

// watch starts a shell that clears up when its input ends, as it does however
// this process dies.
func (s *Server) watch() (err error) {
	watchdog := exec.Command("sh", "-c", `read line; kill -$1 $2; sleep 1; rm -rf "$3"`,
		"testdb", strconv.Itoa(int(s.halt)), strconv.Itoa(s.process.Pid), s.dir)
	watchdog.Dir, watchdog.SysProcAttr = "/", s.attributes
	if s.lifeline, err = watchdog.StdinPipe(); err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	s.watchdog = watchdog
	return nil
}

func (s *Server) awaitLogin() error {
	deadline := time.After(2 * time.Minute)
	for {
		_, err := s.run(s.URL(""), "SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return err
		case <-deadline:
			return err
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// URL is the superuser's login to a database; "" is one that always exists.
func (s *Server) URL(database string) string {
	return s.login(s.admin, s.password, cmp.Or(database, s.adminDatabase))
}

// PID is the server's main process.
func (s *Server) PID() int { return s.process.Pid }

// NewDatabase makes an empty database, and returns the login of its owner: an
// ordinary user of the same name.
func (s *Server) NewDatabase() (url string, err error) {
	name, password := fmt.Sprintf("db%04d", s.databases.Add(1)), rand.Text()
	for _, statement := range s.newDatabase(name, password) {
		if _, err := s.run(s.URL(""), statement); err != nil {
			return "", err
		}
	}
	return s.login(name, password, name), nil
}

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	if s.watchdog != nil {
		s.watchdog.Process.Kill()
		s.watchdog.Wait()
		s.lifeline.Close()
	}
	if s.process != nil {
		s.process.Signal(s.halt)
		<-s.exited
	}
	os.RemoveAll(s.dir)
}

func (s *Server) login(user, password, database string) string {
	login := url.URL{Scheme: s.scheme, User: url.UserPassword(user, password), Host: "127.0.0.1:" + s.port, Path: database}
	return login.String()
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

// command runs a program as the server's user, clear of the variables that
// would configure it.
func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.SysProcAttr = s.dir, s.attributes
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "LC_ALL=C", "TZ=UTC"}
	return command
}

func runToEnd(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command.Path, err, output)
	}
	return nil
}

// findProgram looks on PATH, and then in the folders that match a glob.
func findProgram(name, folders string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return filepath.EvalSymlinks(path)
	}
	if paths, _ := filepath.Glob(filepath.Join(folders, name)); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return "", fmt.Errorf("%s is not on PATH or in %s; run scripts/test, which installs it", name, folders)
}
