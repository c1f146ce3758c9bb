package engine

import (
	"fmt"
	"runtime"
	"time"

	"github.com/penstock/penstock/connectors/remote"
)

// bottleneck names the part of a copy that was waited for longest, and what
// would help. If none was for half the time, then they all waited for the source.
func bottleneck(job *Job, elapsed, cpu time.Duration, traffic remote.Traffic, targets []TargetReport) (part, advice string) {
	slowest := targets[0]
	for _, target := range targets {
		if target.Status.Behind > slowest.Status.Behind {
			slowest = target
		}
	}
	behind := slowest.Status.Behind
	// Credit that no slow target explains was short because the link is long.
	forWindow := max(traffic.ForCredit-behind, 0)
	forLink := traffic.ForLink + forWindow
	switch cores := runtime.GOMAXPROCS(0); {
	case cpu > elapsed*time.Duration(cores)*4/5 && traffic.Bytes > 0 && job.Compress == "best":
		return "the CPU", "--compress auto would pack less"
	case cpu > elapsed*time.Duration(cores)*4/5:
		return "the CPU", fmt.Sprintf("penstock kept %d cores busy, and more would help", cores)
	case forLink > max(behind, elapsed/2):
		return "the link", linkAdvice(job, forWindow > traffic.ForLink)
	case behind <= elapsed/2:
		return "the source", "more readers may help, with --parallel; `penstock bench read` finds the best number"
	case slowest.Status.Single:
		return "target " + slowest.Target, "it takes only one loader, so no flag helps"
	}
	return "target " + slowest.Target, "other --loaders or --method may help; `penstock bench load` finds the best"
}

func linkAdvice(job *Job, shortOfCredit bool) string {
	switch {
	case shortOfCredit:
		return "more --memory at its receiving end would keep more rows under way"
	case job.Compress == "none" || job.Compress == "fast":
		return "--compress best would send fewer bytes"
	case job.Rate > 0:
		return "a higher --rate would help"
	}
	return "rows are already packed as tightly as --compress can"
}
