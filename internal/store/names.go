package store

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dueq-go/dueq/internal/lua"
	"github.com/dueq-go/dueq/internal/record"
)

//go:embed lua
var embedded embed.FS

// Scripts are the files under lua.
var Scripts, _ = fs.Sub(embedded, "lua") // it fails only for a bad path

// source has the scripts, and the values of the names in them.
var source = &lua.Source{
	Files: Scripts,
	// The preamble's variable has the linker's lib_ prefix, so that no variable in a script shadows
	// it.
	Preamble: fmt.Sprintf("local lib_prefix = string.sub(KEYS[1], 1, -%d)", len(voidKey)+1),
	Names: sync.OnceValue(func() map[string]string {
		names := keyNames()
		for name, n := range numbers {
			names[name] = strconv.Itoa(n)
		}
		for name, text := range texts {
			names[name] = quote(text)
		}
		var outcomes []string
		for o := record.Done; o <= record.Retried; o++ {
			names["OUTCOME."+o.String()] = strconv.Itoa(int(o))
			outcomes = append(outcomes, quote(o.String()))
		}
		names["OUTCOMES.names"] = table(outcomes)
		return names
	}),
}

var numbers = map[string]int{
	// Lua counts bytes from 1.
	"RECORD.stamp": record.StampAt + 1, "RECORD.lane": record.LaneAt + 1, "RECORD.due": record.DueAt + 1,
	"RECORD.status": record.StatusAt + 1, "RECORD.attempts": record.AttemptsAt + 1, "RECORD.fields": record.HeadSize + 1,
	"RECORD.flags": record.FlagsAt + 1, "RECORD.place": record.PlaceAt + 1, "RECORD.birth": record.BirthAt + 1,
	"RECORD.group_size": record.GroupSizeAt + 1, "RECORD.group": record.GroupAt + 1,
	"TICKET.lane": record.StampSize + 1, "TICKET.id": record.TicketHeadSize + 1,

	// These count from the start of a record's debounce part.
	"DEBOUNCE.most": record.DebounceMostAt, "DEBOUNCE.since": record.DebounceSinceAt, "DEBOUNCE.after": record.DebounceAfterAt,
	"FLAG.skip_dead": record.FlagSkipDead, "FIELD.unique_for": record.FieldUniqueFor, "FLAG.ordered": record.FlagOrdered, "FLAG.debounced": record.FlagDebounced,
	"FLAG.steps": record.FlagSteps, "FLAG.tags": record.FlagTags, "FLAG.after": record.FlagAfter,
	"FIELD.tags": record.FieldTags, "FIELD.after": record.FieldAfter, "FIELD.waits_for": record.FieldWaitsFor, "FIELD.birth": record.FieldBirth,
	"STEP.until_at": record.StepUntilAt + 1, "SIZE.step_head": record.StepHeadSize, "LIMIT.steps": record.MaxSteps, "LIMIT.step_bytes": record.MaxStepBytes,
	"LIMIT.tag_bytes": tagBytesPerCheck, "LIMIT.keep_tags": int(keepTags.Milliseconds()), "LIMIT.look_again": int(lookAgainAfter.Milliseconds()), "LIMIT.await_lasts": int(awaitLasts.Milliseconds()),

	"SIZE.call_id": callIDSize, "SIZE.debounce": record.DebounceSize, "SIZE.place": record.GroupSizeAt - record.PlaceAt,
	"SIZE.time": record.TimeSize, "STATUS.cause_unit": record.MaxCrashes + 1,
	"FORMAT.plain": record.PlainFormat, "FORMAT.extended": record.ExtendedFormat, "FORMAT.last": record.LastFormat,
	"LANE.plain": record.PlainLane, "LANE.urgent": record.UrgentLane,
	"FIELD.deadline": record.FieldDeadline, "FIELD.first_due": record.FieldFirstDue,

	"CAUSE.none": int(record.NoCause), "CAUSE.crashed": int(record.Crashed), "CAUSE.unreadable": int(record.Unreadable),
	"CAUSE.expired": int(record.Expired), "CAUSE.waiting": int(record.Waiting),
	"RECEIPT.created": int(Created), "RECEIPT.duplicate": int(Duplicate), "RECEIPT.replaced": int(Replaced), "RECEIPT.taken": int(Taken),

	"LIMIT.batch": maxBatch, "LIMIT.batch_bytes": maxBatchBytes, "LIMIT.move": maxMove, "LIMIT.arguments": maxArguments,
	"LIMIT.crashes": crashLimit, "LIMIT.suspect_crashes": SuspectCrashes, "LIMIT.default_history": DefaultHistory,
	"LIMIT.usual_lease": int(usualLease.Milliseconds()), "LIMIT.claim_bytes": MaxClaimBytes,
	"LIMIT.follow_up_poll": int(followUpPoll.Milliseconds()), "LIMIT.late_groups": LateGroups,
	"LIMIT.remember_put_off": int(rememberPutOff.Milliseconds()), "LIMIT.keep_samples": int(keepSamples.Milliseconds()),
	"LIMIT.keep_deleted_marks": int(keepDeletedMarks.Milliseconds()), "LIMIT.recent_cancels": maxRecentCancels, "LIMIT.keep_cancels": int(keepCancels.Milliseconds()),
	"LIMIT.read_at_once": readAtOnce, "LIMIT.page": pageSize, "LIMIT.margin_percent": memoryMarginPercent, "LIMIT.tags": record.MaxTags, "LIMIT.overlaps": maxOverlaps,
	"FLAG.has_origin": record.HistoryHasOrigin, "SIZE.origin": record.OriginSize, "FIELD.error": record.FieldError, "RECEIPT.tags_refused": int(TagsRefused),
	"FIELD.gather": record.FieldGather, "LIMIT.gather_calls": record.GatherCalls,
	"RECEIPT.gathered": int(Gathered), "RECEIPT.no_room": int(NoRoom), "RECEIPT.not_gathered": int(NotGathered), "RECEIPT.full": int(full), "RECEIPT.renamed": int(renamed),
	"HOW.follows": int(follows), "HOW.together": int(together), "HOW.always_fits": int(alwaysFits), "HOW.located": int(located), "HOW.existing": int(onlyExisting),
	"LIMIT.keep_renames": int(KeepRenames.Milliseconds()), "LIMIT.keep_reserved": int(keepReserved.Milliseconds()),
	"LIMIT.keep_named_call": int(KeepNamedCall.Milliseconds()),
	"LIMIT.activity":        KeepActivity, "LIMIT.long_history_fills_in": int(longHistoryFillsIn.Milliseconds()),
	"LIMIT.recent_deaths": int(RecentDeaths.Milliseconds()), "LIMIT.recent_minutes": int(RecentRuns.Minutes()),
	"LIMIT.wake_mover_within": int(2 * MoverPoll.Milliseconds()),
}

var texts = map[string]string{
	"FORMAT.plain_byte": string(rune(record.PlainFormat)),
	"LIMIT.never":       strconv.FormatInt(record.LastDue.UnixMilli(), 10),

	"RANK.front": rankFront, "RANK.line": rankLine, "RANK.aside": rankAside, "RANK.past": rankPast,

	"STATE.scheduled": string(Scheduled), "STATE.ready": string(Ready), "STATE.processing": string(Processing), "STATE.dead": string(Dead),
	"OP.schedule": string(OpSchedule), "OP.cancel": string(OpCancel), "OP.reschedule": string(OpReschedule), "OP.signal": string(OpSignal),
	"STEP.value": string(record.StepValue), "STEP.sleep": string(record.StepSleep), "STEP.wait": string(record.StepWait), "STEP.signal": string(record.StepSignal),
	"STEP.timeout": string(record.StepTimeout), "STEP.checkpoint": string(record.StepCheckpoint), "STEP.progress": string(record.StepProgress),
	"STEP.wait_any": string(record.StepWaitAny), "STEP.first": string(record.StepFirst), "STEP.gathered": string(record.StepGathered), "STEP.batch": string(record.StepBatch),
	"OP.mark": string(opMark), "LEFT.renamed": string(leftRenamed), "META.any_renamed": "any renamed", "META.capacity": capacityField,
	"META.slack": slackField, "META.held_cursor": "held cursor",
	"SAVE.no_room": refusedNoRoom, "SAVE.not_gathered": refusedNotGathered,
	"SAVE.lost": refusedLost, "SAVE.too_many": refusedTooMany, "SAVE.too_large": refusedTooLarge,
	"SIGNAL.kept": string(SignalKept), "SIGNAL.no_job": string(SignalNoJob), "SIGNAL.duplicate": string(SignalDuplicate), "SIGNAL.too_late": string(SignalTooLate),
	"TEXT.call_key": callKey, "TEXT.result_key": resultKey, "TEXT.last_result_key": lastResultKey,
	"TEXT.results_channel": resultsChannel, "LIMIT.keep_outcome": strconv.FormatInt(KeepResult.Milliseconds(), 10),
	"TICK.fired": tickFired, "TICK.paused": tickPaused, "TICK.skipped": tickSkipped,
	"LEFT.running": string(LeftRunning), "LEFT.unreadable": string(LeftUnreadable),
	"ACK.applied": string(Applied), "ACK.detached": string(Detached), "ACK.refused": string(Refused), "ACK.resend": string(Resend),
	"SAVE.tags_refused": refusedTags, "SAVE.unordered": refusedUnordered, "TICK.too_many": tickTooMany, "FAULT.index": string(WrongIndex),
	"LIMIT.keep_marks": strconv.FormatInt(keepMarks.Milliseconds(), 10), "TEXT.no_rate": Rate{}.encode(), "TEXT.sweep_now": sweepNowSuffix,
	"TEXT.dropped_result": droppedResult, "TEXT.dropped_results": "dropped_results",
	"META.short_of_memory": shortOfMemoryField, "META.needs_audit": "needs audit",
	"FAULT.stray_ticket": string(StrayTicket), "FAULT.stray_payload": string(StrayPayload),
	"FAULT.stranded_record": string(StrandedRecord), "FAULT.unreadable_record": string(UnreadableRecord),

	"META.paused_until": pauseField, "META.concurrency": concurrencyField, "META.rate": rateField,
	"META.tokens": tokensField, "META.token_waiter": tokenWaiterField, "META.held_back": heldBackField,
	"META.last_put_off": lastPutOffField, "META.sampled": sampledField,
	"META.dead_skipped": "dead skipped", "META.any_taken": anyTakenField, "META.turns": "turns", "META.last_joined": "last joined",
	"META.long_history": "long history", "TEXT.not_ready": notReadyText, "TEXT.hour_samples": LastHour.prefix,
	"META.keep_history": keepHistoryField, "META.outcomes": outcomesField, "META.total": totalPrefix,
	"META.total_done": totalPrefix + record.Done.String(), "META.total_cancelled": totalPrefix + record.Cancelled.String(),

	// Redis is slow to turn a number into an argument, so fast paths have these as text.
	"LIMIT.move_text": strconv.Itoa(maxMove), "LIMIT.over_any_claim": strconv.Itoa(MaxClaim + 1),

	"OWNER.interrupt": "!", // a prefix of a detached run's owner: its handler is to be interrupted
	"OWNER.followed":  "+", // a prefix of a detached run's owner: a debounced job follows the run
	"TEXT.expired":    record.ExpiredText, "TEXT.claim_only": claimOnlySuffix,
}

// keyNames returns KEY.x for each key, and the lists x.keys and x.types, where x is each use, ALL,
// or CONTENT (the keys that are deleted with a queue).
func keyNames() map[string]string {
	names := map[string]string{"KEY.prefix": "lib_prefix"}
	keys, types := map[use][]string{}, map[use][]string{}
	for _, k := range allKeys {
		code := "(lib_prefix .. " + quote(k.name) + ")"
		names["KEY."+strings.ReplaceAll(k.name, ":", "_")] = code
		uses := []use{k.use, "ALL"}
		if !slices.Contains(outlastingKeys, k) {
			uses = append(uses, "CONTENT")
		}
		for _, u := range uses {
			keys[u], types[u] = append(keys[u], code), append(types[u], quote(k.redisType))
		}
	}
	for u := range keys {
		names[string(u)+".keys"], names[string(u)+".types"] = table(keys[u]), table(types[u])
	}
	return names
}

var escapes = strings.NewReplacer("\n", `\n`, "\x00", `\000`, "\x01", `\001`)

func quote(text string) string { return "'" + escapes.Replace(text) + "'" }

func table(items []string) string { return "{" + strings.Join(items, ", ") + "}" }
