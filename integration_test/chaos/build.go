package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dueq-go/dueq/integration_test/internal/harness"
)

const module = "github.com/dueq-go/dueq"

// A patch replaces text that occurs once in a script of internal/store/lua.
type patch struct{ file, old, new string }

var breaks = map[string][]patch{
	// A dead worker's jobs are dropped.
	"recover": {{"recover.lua", "leave(leaving)\nenter(entering)", "for _, job in ipairs(leaving) do job.delete = true end leave(leaving)"}},
	// Jobs are made ready half a second early.
	"move": {
		{"move.lua", "digits(clock.now)", "digits(clock.now + 500)"},
		{"lib/move_plain.lua", "'%d', clock.now)", "'%d', clock.now + 500)"},
	},
	// A cancel is confirmed and not made.
	"cancel": {
		{"lib/cancel_jobs.lua", "table.insert(leaving, job)", "if job.state ~= STATE.scheduled then table.insert(leaving, job) end"},
		{"fast/cancel.lua", "if usual then", "if usual then return REPLY{was = was} end if usual then"},
	},
	// Large payloads outlive their jobs.
	"forget": {{"lib/leave.lua", "redis.call('HDEL', KEY.payloads, unpack(deleted))", ""}},
	// Pauses and limits hold nothing back.
	"gate": {{"lib/gate.lua", "not (paused_until or concurrency or rate)", "true"}},
	// Every other tick is passed over.
	"tick": {{"cron_fire.lua", "ticks_key, tick.next,", "ticks_key, tick.next + 1000,"}},
	// A recurring job that is paused goes on.
	"pause": {{"cron_pause.lua", "'SADD'", "'SREM'"}},
	// Jobs start after their deadline.
	"deadline": {{"lib/claim.lua", "clock.now > records.deadline(record)", "false"}},
	// Urgent jobs wait their turn.
	"urgent": {{"lib/lanes.lua", "string.byte(ticket, TICKET.lane) == LANE.urgent", "false"}},
	// Ordered jobs start like any other.
	"order": {{"lib/records.lua", "has_flag(record, FLAG.ordered)", "false"}},
	// A dead ordered job lets its line go on.
	"skip": {{"lib/lines.lua", "not records.has(record, FLAG.skip_dead)", "false"}},
	// The pauses and limits of groups hold nothing back.
	"groups": {{"lib/group_gate.lua", "call('EXISTS', KEY.group_limits, KEY.group_pauses) == 0", "true"}},
	// The end of a run does not let its group go on.
	"stuck": {{"lib/runs.lua", "turns.end_holds(waiting)", ""}},
	// A debounced call during a run is dropped.
	"debounce": {{"lib/schedule_jobs.lua", "and not (option.replace or option.debounce) then\n      local joined", "and not (option.replace or option.debounce and not old.owner) then\n      local joined"}},
	// A follow-up starts beside the run before it.
	"follow": {{"lib/claim.lua", "call('HEXISTS', KEY.detached, run_before) == 1", "false"}},
	// A job that is done frees its key at once.
	"unique": {{"lib/acknowledge.lua", "digits(due_time(ack.when))", "'1'"}},
	// A run does not see the steps of earlier ones.
	"steps": {{"steps.lua", "redis.call('HGETALL', steps.key(id))", "false"}},
	// A signal is confirmed and not kept.
	"signal": {{"lib/signal_job.lua", "local value =", "if name then return SIGNAL.kept end local value ="}},
	// A result is not kept.
	"result": {{"lib/conclude.lua", "(result or '')", "''"}},
	// A tag seems to have no pending job.
	"after": {{"tag_look.lua", "pending = pending", "pending = 0"}},
	// A change looks for its job under one name only.
	"rename": {{"lib/is_renamed.lua", "if not any then", "if true then"}},
	// The calls that come during a run are dropped.
	"gather": {{"lib/acknowledge.lua", "if not waiting then", "if true then"}},
	// A dead worker is noticed six seconds late.
	"late": {{"recover.lua", "local lists =", "if not ARG.leaving and lease and lease + 6000 > clock.now then return REPLY{more = false, moved = false} end local lists ="}},
	// A bulk cancel counts the first job of each page, and leaves it.
	"bulk": {{"lib/cancel_jobs.lua", "ledger.note(", "if i == 1 and #ids > 1 then table.remove(leaving) end ledger.note("}},
	// A bulk cancel removes the first job of each page, and does not count it.
	"count": {{"cancel.lua", "return calls.keep(REPLY{", "if #was > 1 then was[1] = false end return calls.keep(REPLY{"}},
	// Jobs are taken from workers whose lease still runs.
	"sweep": {
		{"sweep.lua", "KEY.leases, '-inf', '(' .. digits(now)", "KEY.leases, '-inf', '+inf'"},
		{"sweep.lua", "lease = lease_of(pool)}", "lease = 0}"}, // or a new leader would wait that long
		{"recover.lua", "tonumber(lease) >= clock.now", "false"},
	},
}

func breakNames() string { return strings.Join(slices.Sorted(maps.Keys(breaks)), ", ") }

// build compiles the node into dir, with the named breaks. One without any has the race detector if this
// program does. That takes several times the CPU, which a broken build need not spend.
func build(ctx context.Context, dir, names string) (harness.Binary, error) {
	path := filepath.Join(dir, "node")
	info, ok := debug.ReadBuildInfo()
	race := ok && names == "" && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	args := []string{"build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", path} // false overrides GOFLAGS
	if names != "" {
		store, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", module+"/internal/store").Output()
		if err != nil {
			return "", fmt.Errorf("find the scripts (run this inside a checkout of dueq): %w", err)
		}
		overlay, err := writeOverlay(strings.TrimSpace(string(store)), dir, names)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay", overlay)
	}
	if out, err := exec.CommandContext(ctx, "go", append(args, module+"/integration_test/chaos/node")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the node: %w\n%s", err, out)
	}
	return harness.Binary(path), nil
}

// writeOverlay puts patched copies of store's scripts in dir, and returns the file for "go build -overlay".
func writeOverlay(store, dir, names string) (string, error) {
	copies := map[string]string{}
	for name := range strings.SplitSeq(names, ",") {
		if breaks[name] == nil {
			return "", fmt.Errorf("unknown -break %q: use %s", name, breakNames())
		}
		for _, p := range breaks[name] {
			original := filepath.Join(store, "lua", p.file)
			from, patched := copies[original]
			if !patched {
				from, copies[original] = original, filepath.Join(dir, strings.ReplaceAll(p.file, "/", "-"))
			}
			text, err := os.ReadFile(from)
			if err != nil {
				return "", err
			}
			if n := strings.Count(string(text), p.old); n != 1 {
				return "", fmt.Errorf("-break %s needs %q once in %s and finds it %d times: update the patch in build.go", name, p.old, p.file, n)
			}
			if err := os.WriteFile(copies[original], []byte(strings.Replace(string(text), p.old, p.new, 1)), 0o600); err != nil {
				return "", err
			}
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}
