package engine

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/connectors/remote"
)

func TestTheBottleneckAndTheFlagThatHelps(t *testing.T) {
	allCores := 10 * time.Duration(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		job                                   Job
		cpu, forLink, forCredit, one, several time.Duration // of 10
		want, flag                            string
	}{
		{Job{}, 1, 2, 0, 3, 4, "the source", "--parallel"},
		{Job{}, 1, 0, 8, 3, 9, "target several", "--loaders"},
		{Job{}, 1, 0, 0, 9, 6, "target one", "only one loader"},
		{Job{Compress: "none"}, 1, 9, 0, 0, 1, "the link", "--compress best"},
		{Job{Rate: 1e6}, 1, 9, 0, 0, 1, "the link", "--rate"},
		{Job{}, 1, 1, 8, 0, 1, "the link", "--memory"},
		{Job{Compress: "best"}, allCores, 0, 0, 0, 0, "the CPU", "--compress auto"},
	} {
		part, advice := bottleneck(&c.job, 10, c.cpu, remote.Traffic{Bytes: 1, Waits: remote.Waits{ForLink: c.forLink, ForCredit: c.forCredit}}, []TargetReport{
			{Target: "one", Status: connectors.Status{Behind: c.one, Single: true}},
			{Target: "several", Status: connectors.Status{Behind: c.several}},
		})
		if part != c.want || !strings.Contains(advice, c.flag) {
			t.Errorf("%+v: got %s: %s", c, part, advice)
		}
	}
}
