package penstock

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/penstock/penstock/"

// layers is the top folders, highest first. Tests and internal/ may import any.
var layers = []string{"cmd", "bench", "engine", "connectors", "wire", "codec", "flowctl"}

func TestImportsPointDown(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	top := func(path string) string { return strings.Split(strings.TrimPrefix(path, module), "/")[0] }
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if !strings.HasPrefix(paths[0], module) || top(paths[0]) == "internal" {
			continue
		}
		layer := slices.Index(layers, top(paths[0]))
		if layer < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			startsServers := top(paths[0]) == "bench" && imported == module+"internal/testdb"
			if strings.HasPrefix(imported, module) && !startsServers && slices.Index(layers, top(imported)) < layer {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
		}
	}
}
