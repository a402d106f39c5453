package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A kind is what a fault does.
type kind string

const (
	kill    kind = "kill"    // SIGKILL, and a new process afterwards
	stop    kind = "stop"    // a clean shutdown, and a new process afterwards
	freeze  kind = "freeze"  // SIGSTOP
	cut     kind = "cut"     // connections are closed
	silence kind = "silence" // connections stay open and carry nothing

	// These need Sentinel or Cluster.
	replace    kind = "replace" // a primary is killed, and stays away until its replica is promoted
	switchover kind = "switch"  // a planned failover
	migrate    kind = "migrate" // a queue's slot moves to another shard

	// These only make things slow, and excuse nothing.
	starve   kind = "starve"   // stopped most of the time, in short slices
	delay    kind = "delay"    // replies are held back
	throttle kind = "throttle" // the link's bandwidth is capped
)

// A sort is a kind of fault in a role.
type sort struct {
	role string
	kind kind
}

// sortsOf returns the faults that a topology can have.
func sortsOf(t topology) []sort {
	ofRedis := map[topology][]sort{
		single:   {{"redis", kill}, {"redis", stop}, {"redis", freeze}, {"redis", cut}, {"redis", silence}},
		sentinel: {{"redis", kill}, {"redis", freeze}, {"redis", silence}, {"redis", replace}, {"redis", switchover}},
		cluster:  {{"redis", kill}, {"redis", freeze}, {"redis", replace}, {"redis", switchover}, {"redis", migrate}},
	}
	return slices.Concat([]sort{
		{"worker", kill}, {"worker", stop}, {"worker", freeze}, {"worker", cut}, {"worker", silence},
		{"mover", kill}, {"mover", stop}, {"mover", freeze}, {"mover", cut}, {"mover", silence}, {"mover", starve},
	}, ofRedis[t], []sort{{"producer", cut}, {"producer", silence}})
}

type target struct {
	role  string
	index int
	link  bool // its link is a target of its own, so slowness overlaps the process's faults
}

type fault struct {
	target
	kind      kind
	at, lasts time.Duration
}

// lullOf is the time after the first of n faults in which there is only slowness.
// It is longer than a recovery may take, so every run holds one to its plain bound.
func lullOf(n int) time.Duration {
	if n < 2 {
		return 0
	}
	return 13 * time.Second
}

// plan spreads n faults over span. Every sort comes once before any comes twice,
// beginning with a worker's kill; after that every process is as likely a target.
// It adds starved movers for the lull, and slow links throughout.
func plan(seed uint64, sorts []sort, headcount map[string]int, n int, span time.Duration) []fault {
	rng := rand.New(rand.NewPCG(seed, 0xfa17))
	between := func(a, b time.Duration) time.Duration { return a + time.Duration(rng.Int64N(int64(b-a))) }
	deck := slices.Clone(sorts)
	rng.Shuffle(len(deck)-1, func(i, j int) { deck[i+1], deck[j+1] = deck[j+1], deck[i+1] })
	var weighted []sort
	for _, s := range sorts {
		weighted = append(weighted, slices.Repeat([]sort{s}, headcount[s.role])...)
	}

	faults, freeAt := make([]fault, n), map[target]time.Duration{}
	var slowness []fault
	lull := lullOf(n)
	if lull > 0 {
		slowness = slowLinks(rng, headcount, span)
		for index := range headcount["mover"] {
			slowness = append(slowness, fault{target: target{role: "mover", index: index}, kind: starve, lasts: lull})
		}
	}
	for i := range faults {
		s := weighted[rng.IntN(len(weighted))]
		if i < len(deck) {
			s = deck[i]
		}
		slot := (span - lull) / time.Duration(n)
		f := fault{kind: s.kind, at: time.Duration(i)*slot + between(0, slot), lasts: between(100*time.Millisecond, 2*time.Second)}
		if i > 0 {
			f.at += lull
		}
		switch {
		case s.role == "mover" || s.role == "producer": // either side of the lock's lease, and of a call's time-out
			f.lasts = between(100*time.Millisecond, 6*time.Second)
		case s.role == "worker" && s.kind != kill && s.kind != stop && rng.IntN(2) == 0,
			s.role == "redis" && i >= len(deck) && rng.IntN(8) == 0: // about a pool's lease
			f.lasts = between(9*time.Second, 14*time.Second)
		}
		// The first that is free, or else the one that is free soonest.
		for k, index := range rng.Perm(headcount[s.role]) {
			if t := (target{role: s.role, index: index}); k == 0 || freeAt[f.target] > f.at && freeAt[t] < freeAt[f.target] {
				f.target = t
			}
		}
		f.at = max(f.at, freeAt[f.target])
		faults[i], freeAt[f.target] = f, f.at+f.lasts
	}
	// The kill stays first, and a mover's starving comes before its other faults.
	return slices.Insert(faults, min(n, 1), slowness...)
}

// slowLinks has each process's link delayed, throttled and left alone by turns.
func slowLinks(rng *rand.Rand, headcount map[string]int, span time.Duration) []fault {
	var faults []fault
	turns := []kind{delay, throttle, ""}
	for _, role := range []string{"producer", "mover", "worker"} {
		for index := range headcount[role] {
			for at, turn := time.Duration(0), index; at < span; turn++ {
				lasts := min(2*time.Second+time.Duration(rng.Int64N(int64(10*time.Second))), span-at)
				if k := turns[turn%len(turns)]; k != "" {
					faults = append(faults, fault{target{role, index, true}, k, at, lasts})
				}
				at += lasts
			}
		}
	}
	return faults
}
