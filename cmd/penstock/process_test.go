package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock/penstock/internal/testdb"
)

// The tests run their own binary as the penstock command.
const asCommand = "PENSTOCK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	testdb.Main(m)
}

// shell runs penstock in a folder, with another for everything temporary.
type shell struct {
	t            *testing.T
	dir, scratch string
	stdin        string
	env          []string
}

func newShell(t *testing.T) *shell { return &shell{t: t, dir: t.TempDir(), scratch: t.TempDir()} }

func (s *shell) command(args ...string) *exec.Cmd {
	binary, _ := os.Executable()
	command := exec.Command(binary, args...)
	command.Dir, command.Stdin = s.dir, strings.NewReader(s.stdin)
	command.Env = append([]string{asCommand + "=1", "TMPDIR=" + s.scratch, "HOME=" + s.scratch}, s.env...)
	return command
}

type result struct{ stdout, stderr string }

// run checks the exit status, and that the output has those words.
func (s *shell) run(exit int, says string, args ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	command := s.command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if command.ProcessState.ExitCode() != exit || !strings.Contains(stdout.String()+stderr.String(), says) {
		s.t.Fatalf("penstock %q: want exit %d and %q, got %v\n%s%s", args, exit, says, err, &stdout, &stderr)
	}
	return result{stdout.String(), stderr.String()}
}

func (s *shell) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shell) files() string {
	entries, _ := os.ReadDir(s.dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

// node makes link.key and starts a node, which must end cleanly with the test.
// It returns "penstock://HOST:PORT/".
func (s *shell) node(args ...string) string {
	s.write("link.key", s.run(0, "", "keygen").stdout)
	command := s.command(append([]string{"node", "--listen", "127.0.0.1:0", "--key-file", "link.key"}, args...)...)
	pipe, _ := command.StderrPipe()
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	log := bufio.NewReader(pipe)
	s.t.Cleanup(func() {
		command.Process.Signal(syscall.SIGTERM)
		rest, _ := io.ReadAll(log)
		if err := command.Wait(); err != nil {
			s.t.Errorf("the node ended with %v\n%s", err, rest)
		}
	})
	line, _ := log.ReadString('\n')
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(line)
	if address == nil {
		s.t.Fatalf("the node said %q", line)
	}
	return "penstock://" + address[1] + "/"
}
