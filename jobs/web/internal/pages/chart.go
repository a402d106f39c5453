package pages

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
)

// A chart has a bar for each sample. Each bar is one unit wide, and at most chartHeight high.
type chart struct {
	Title, Unit string
	Legend      []badge
	// Top and Middle label the scale, and Times the axis, evenly from its start to its end.
	Top, Middle string
	Times       []string
	Layers      []chartLayer
	// Tooltips has a text for each bar.
	Tooltips []string
}

// A chartLayer is the part of every bar that has one colour.
type chartLayer struct{ Tone, Path string }

const chartHeight = 100

// charts returns the throughput and the lateness of some queues together.
func (s *site) charts(ctx context.Context, f *frame, queues []string, series store.Series) []chart {
	samples, err := hidden.Open(s.c).Store.Samples(ctx, queues, series, f.Now)
	f.alertIfFailed(err)
	per := "a minute"
	if series.Bucket != time.Minute {
		per = "in " + duration(series.Bucket)
	}
	throughput, lateness := chart{Title: "Throughput", Unit: "jobs " + per}, chart{Title: "Lateness", Unit: "the longest wait seen"}
	var (
		done, failed, late []float64
		sum                store.Sample
		most               int64
	)
	for i, sample := range samples {
		at := sample.From.In(f.Now.Location())
		if i%(len(samples)/4) == 0 {
			throughput.Times = append(throughput.Times, at.Format("15:04"))
		}
		done, failed, late = append(done, float64(sample.Done)), append(failed, float64(sample.Failed)), append(late, float64(sample.Late))
		sum, most = store.Sample{Done: sum.Done + sample.Done, Failed: sum.Failed + sample.Failed, Late: max(sum.Late, sample.Late)}, max(most, sample.Done+sample.Failed)
		throughput.Tooltips = append(throughput.Tooltips, fmt.Sprintf("%s: %s done, %s failed", instant(at), number(int(sample.Done)), number(int(sample.Failed))))
		lateness.Tooltips = append(lateness.Tooltips, instant(at)+": "+duration(sample.Late))
	}
	throughput.Times = append(throughput.Times, "now")
	lateness.Times = throughput.Times

	top := roundUp(float64(most))
	throughput.Top, throughput.Middle = number(int(top)), number(int(top/2))
	throughput.Layers = []chartLayer{{bad, bars(failed, nil, top)}, {"calm", bars(done, failed, top)}}
	throughput.Legend = []badge{{"calm", number(int(sum.Done)) + " done"}, {bad, number(int(sum.Failed)) + " failed"}}

	longest := roundUpDuration(sum.Late)
	lateness.Top, lateness.Middle = duration(longest), duration(longest/2)
	lateness.Layers = []chartLayer{{warn, bars(late, nil, float64(longest))}}
	lateness.Legend = []badge{{warn, "at most " + duration(sum.Late)}}
	return []chart{throughput, lateness}
}

// bars returns the SVG path of a bar for each value. If below is not nil, each bar is stacked on
// the bar of the matching value in below.
func bars(values, below []float64, top float64) string {
	const thinnest = 1 // so that one failure among thousands shows
	height := func(value float64) float64 {
		if value == 0 {
			return 0
		}
		return max(value/top*chartHeight, thinnest)
	}
	var path strings.Builder
	for i, value := range values {
		base := float64(chartHeight)
		if below != nil {
			base -= height(below[i])
		}
		if value > 0 {
			fmt.Fprintf(&path, "M%d.1,%.1fv%.1fh.8v%.1fz", i, base, -height(value), height(value))
		}
	}
	return path.String()
}

// roundUp returns a round number that is at least n, and whose half is whole.
func roundUp(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(n, 1))))
	return max(2*math.Ceil(n/power/2), 2) * power
}

func roundUpDuration(d time.Duration) time.Duration {
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, 24 * time.Hour} {
		if d > larger {
			unit = larger
		}
	}
	return time.Duration(roundUp(float64(d)/float64(unit))) * unit
}
