package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/store"
)

// diagnoseBuilds names the versions that the live pools run. It warns if one
// cannot read the format that this build writes, or one that another pool reads.
func diagnoseBuilds(queues []*queueCheck, written int) Finding {
	pools := map[string]store.Pool{} // by id, since a pool is in each of its queues
	for _, e := range queues {
		for _, p := range e.pools {
			if !p.Expired {
				pools[p.ID] = p
			}
		}
	}
	var readByAny []int
	for _, p := range pools {
		readByAny = append(readByAny, p.ReadableFormats()...)
	}
	counts := map[string]int{} // by description
	cannotReadOurs, behindOthers := 0, 0
	for _, p := range pools {
		formats := p.ReadableFormats()
		counts[describeBuild(p.Profile)]++
		if !slices.Contains(formats, written) {
			cannotReadOurs++
		}
		if slices.ContainsFunc(readByAny, func(format int) bool { return !slices.Contains(formats, format) }) {
			behindOthers++
		}
	}
	var builds []string
	for _, build := range slices.Sorted(maps.Keys(counts)) {
		builds = append(builds, plural(counts[build], "worker")+" of "+build)
	}
	running := strings.Join(builds, ", ")

	const remedy = "upgrade the older workers, which `dueq worker list` shows; until then they put off jobs of a newer format"
	switch {
	case cannotReadOurs > 0:
		return checkBuilds.warning(fmt.Sprintf("%s cannot read format %d, in which this build writes jobs with a group, debounce, unique-for, steps or tags: %s", plural(cannotReadOurs, "worker"), written, running), remedy)
	case behindOthers > 0:
		return checkBuilds.warning(fmt.Sprintf("%s cannot read a format that another reads: %s", plural(behindOthers, "worker"), running), remedy)
	case slices.ContainsFunc(queues, func(e *queueCheck) bool { return e.incomplete }):
		return checkBuilds.unknown("not every queue could be read", "mend the problems, and look again")
	default:
		return checkBuilds.ok(cmp.Or(running, "no worker runs"))
	}
}

// describeBuild returns, for instance, "v1.2.0 (formats 1, 2)".
func describeBuild(p store.Profile) string {
	var numbers []string
	for _, format := range p.ReadableFormats() {
		numbers = append(numbers, strconv.Itoa(format))
	}
	noun := "format"
	if len(numbers) > 1 {
		noun = "formats"
	}
	return fmt.Sprintf("%s (%s %s)", cmp.Or(p.Version, "an unknown version"), noun, strings.Join(numbers, ", "))
}
