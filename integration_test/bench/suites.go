package main

import (
	"fmt"
	"slices"
	"strings"
)

// A suite either compares the systems on its measures, or runs dueq alone.
type suite struct {
	name     string
	measures []measure
	run      func(*bench)
}

var suites = []suite{
	{name: "peers", measures: peerMeasures},
	{name: "steady", measures: steadyMeasures},
	{name: "shop", measures: shopMeasures},
	{name: "replica", run: (*bench).measureReplica},
	{name: "shapes", run: (*bench).measureShapes},
	{name: "idle", run: (*bench).measureIdle},
	{name: "scale", run: (*bench).measureScale},
	{name: "limits", run: (*bench).measureLimits},
	{name: "groups", run: (*bench).measureGroups},
	{name: "steps", run: (*bench).measureSteps},
	{name: "waits", run: (*bench).measureWaits},
	{name: "retrying", run: (*bench).measureRetrying},
	{name: "pages", run: (*bench).measurePages},
	{name: "growth", run: (*bench).measureGrowth},
	{name: "shards", run: (*bench).measureShards},
	{name: "relay", run: (*bench).measureRelay},
	{name: "php", run: (*bench).measurePHP},
	{name: "laravel", run: (*bench).measureLaravel},
	{name: "outbox", run: (*bench).measureOutbox},
}

// chooseSuites applies -only and -measures. Where measures are named, nothing else runs.
func chooseSuites(only, measures []string) ([]suite, error) {
	if err := checkNames("suite", only, suiteNames()); err != nil {
		return nil, err
	}
	chosen := slices.Clone(suites)
	if len(only) > 0 {
		chosen = slices.DeleteFunc(chosen, func(s suite) bool { return !slices.Contains(only, s.name) })
	}
	if len(measures) == 0 {
		return chosen, nil
	}
	if err := checkNames("measure", measures, measureNames(chosen)); err != nil {
		return nil, err
	}
	for i, s := range chosen {
		chosen[i].measures = slices.DeleteFunc(slices.Clone(s.measures), func(m measure) bool { return !slices.Contains(measures, m.name) })
	}
	return slices.DeleteFunc(chosen, func(s suite) bool { return len(s.measures) == 0 }), nil
}

func checkNames(what string, given, known []string) error {
	for i, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q among [%s]", what, name, strings.Join(known, ","))
		}
		if slices.Contains(given[:i], name) {
			return fmt.Errorf("the %s %q is named twice", what, name)
		}
	}
	return nil
}

func suiteNames() (names []string) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

func measureNames(of []suite) (names []string) {
	for _, s := range of {
		for _, m := range s.measures {
			names = append(names, m.name)
		}
	}
	return names
}
