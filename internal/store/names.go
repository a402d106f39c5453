package store

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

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
		for name, n := range luaNumbers {
			names[name] = strconv.Itoa(n)
		}
		for name, d := range luaDurations {
			names[name] = strconv.FormatInt(d.Milliseconds(), 10)
		}
		for name, text := range luaTexts {
			names[name] = luaString(text)
		}
		var outcomes []string
		for o := record.Done; o <= record.Retried; o++ {
			names["OUTCOME."+o.String()] = strconv.Itoa(int(o))
			outcomes = append(outcomes, luaString(o.String()))
		}
		names["OUTCOMES.names"] = luaTable(outcomes)
		return names
	}),
}

var luaNumbers = map[string]int{
	// Lua counts bytes from 1. DEBOUNCE counts from the start of a record's debounce part.
	"RECORD.stamp": record.StampAt + 1, "RECORD.lane": record.LaneAt + 1, "RECORD.due": record.DueAt + 1, "RECORD.status": record.StatusAt + 1,
	"RECORD.attempts": record.AttemptsAt + 1, "RECORD.fields": record.HeadSize + 1, "RECORD.flags": record.FlagsAt + 1,
	"RECORD.place": record.PlaceAt + 1, "RECORD.birth": record.BirthAt + 1, "RECORD.group_size": record.GroupSizeAt + 1,
	"RECORD.group": record.GroupAt + 1,
	"TICKET.lane":  record.StampSize + 1, "TICKET.id": record.TicketHeadSize + 1,
	"STEP.until_at": record.StepUntilAt + 1,
	"DEBOUNCE.most": record.DebounceMostAt, "DEBOUNCE.since": record.DebounceSinceAt, "DEBOUNCE.after": record.DebounceAfterAt,

	"SIZE.step_head": record.StepHeadSize, "SIZE.call_id": callIDSize, "SIZE.debounce": record.DebounceSize,
	"SIZE.place": record.GroupSizeAt - record.PlaceAt, "SIZE.time": record.TimeSize, "SIZE.origin": record.OriginSize,
	"FORMAT.plain": record.PlainFormat, "FORMAT.extended": record.ExtendedFormat, "FORMAT.last": record.LastFormat,
	"LANE.plain": record.PlainLane, "LANE.urgent": record.UrgentLane,
	"FLAG.skip_dead": record.FlagSkipDead, "FLAG.ordered": record.FlagOrdered, "FLAG.debounced": record.FlagDebounced, "FLAG.steps": record.FlagSteps,
	"FLAG.tags": record.FlagTags, "FLAG.after": record.FlagAfter, "FLAG.has_origin": record.HistoryHasOrigin,
	"FIELD.unique_for": record.FieldUniqueFor, "FIELD.tags": record.FieldTags, "FIELD.after": record.FieldAfter,
	"FIELD.waits_for": record.FieldWaitsFor, "FIELD.birth": record.FieldBirth, "FIELD.deadline": record.FieldDeadline,
	"FIELD.first_due": record.FieldFirstDue, "FIELD.error": record.FieldError, "FIELD.gather": record.FieldGather,

	"STATUS.cause_unit": record.MaxCrashes + 1,
	"CAUSE.none":        int(record.NoCause), "CAUSE.crashed": int(record.Crashed), "CAUSE.unreadable": int(record.Unreadable),
	"CAUSE.expired": int(record.Expired), "CAUSE.waiting": int(record.Waiting),
	"RECEIPT.created": int(Created), "RECEIPT.duplicate": int(Duplicate), "RECEIPT.replaced": int(Replaced), "RECEIPT.taken": int(Taken),
	"RECEIPT.tags_refused": int(TagsRefused), "RECEIPT.gathered": int(Gathered), "RECEIPT.no_room": int(NoRoom),
	"RECEIPT.not_gathered": int(NotGathered), "RECEIPT.full": int(queueFull), "RECEIPT.renamed": int(mustLocate),
	"HOW.follows": int(follows), "HOW.together": int(together), "HOW.always_fits": int(alwaysFits), "HOW.located": int(located),
	"HOW.existing": int(onlyExisting),

	"LIMIT.steps": record.MaxSteps, "LIMIT.step_bytes": record.MaxStepBytes, "LIMIT.tag_bytes": tagBytesPerCheck, "LIMIT.batch": maxBatch,
	"LIMIT.batch_bytes": maxBatchBytes, "LIMIT.move": maxMove, "LIMIT.arguments": maxArguments, "LIMIT.crashes": crashLimit,
	"LIMIT.suspect_crashes": SuspectCrashes, "LIMIT.default_history": DefaultHistory, "LIMIT.claim_bytes": MaxClaimBytes,
	"LIMIT.late_groups": LateGroups, "LIMIT.recent_cancels": maxRecentCancels, "LIMIT.read_at_once": readAtOnce, "LIMIT.page": pageSize,
	"LIMIT.margin_percent": memoryMarginPercent, "LIMIT.tags": record.MaxTags, "LIMIT.overlaps": maxOverlaps, "LIMIT.gather_calls": record.GatherCalls,
	"LIMIT.activity": KeepActivity, "LIMIT.recent_minutes": int(RecentRuns.Minutes()),
}

// Scripts get these in ms.
var luaDurations = map[string]time.Duration{
	"LIMIT.keep_tags": keepTags, "LIMIT.look_again": recheckTagsEvery, "LIMIT.await_lasts": awaitLasts, "LIMIT.usual_lease": usualLease,
	"LIMIT.follow_up_poll": followUpPoll, "LIMIT.remember_put_off": rememberPutOff, "LIMIT.keep_samples": keepSamples,
	"LIMIT.keep_deleted_marks": keepDeletedMarks, "LIMIT.keep_cancels": keepCancels, "LIMIT.keep_renames": keepRenames,
	"LIMIT.keep_reserved": keepReserved, "LIMIT.keep_named_call": keepNamedCall, "LIMIT.long_history_fills_in": longHistoryFillsIn,
	"LIMIT.recent_deaths": RecentDeaths, "LIMIT.wake_mover_within": 2 * MoverPoll,
}

var luaTexts = map[string]string{
	"STATE.scheduled": string(Scheduled), "STATE.ready": string(Ready), "STATE.processing": string(Processing), "STATE.dead": string(Dead),
	"LEFT.renamed": string(leftRenamed), "LEFT.running": string(LeftRunning), "LEFT.unreadable": string(LeftUnreadable),
	"ACK.applied": string(Applied), "ACK.detached": string(Detached), "ACK.refused": string(Refused), "ACK.resend": string(Resend),
	"OP.schedule": string(OpSchedule), "OP.cancel": string(OpCancel), "OP.reschedule": string(OpReschedule), "OP.signal": string(OpSignal),
	"OP.mark":    string(opMark),
	"TICK.fired": tickFired, "TICK.paused": tickPaused, "TICK.skipped": tickSkipped, "TICK.too_many": tickTooMany,
	"FAULT.index": string(WrongIndex), "FAULT.stray_ticket": string(StrayTicket), "FAULT.stray_payload": string(StrayPayload),
	"FAULT.stranded_record": string(StrandedRecord), "FAULT.unreadable_record": string(UnreadableRecord),
	"RANK.front": rankFront, "RANK.line": rankLine, "RANK.aside": rankAside, "RANK.past": rankPast,

	"STEP.value": string(record.StepValue), "STEP.sleep": string(record.StepSleep), "STEP.wait": string(record.StepWait),
	"STEP.signal": string(record.StepSignal), "STEP.timeout": string(record.StepTimeout), "STEP.checkpoint": string(record.StepCheckpoint),
	"STEP.progress": string(record.StepProgress), "STEP.wait_any": string(record.StepWaitAny), "STEP.first": string(record.StepFirst),
	"STEP.gathered": string(record.StepGathered), "STEP.batch": string(record.StepBatch),
	"SAVE.no_room": refusedNoRoom, "SAVE.not_gathered": refusedNotGathered, "SAVE.lost": refusedLost, "SAVE.too_many": refusedTooMany,
	"SAVE.too_large": refusedTooLarge, "SAVE.tags_refused": refusedTags, "SAVE.unordered": refusedUnordered,
	"SIGNAL.kept": string(SignalKept), "SIGNAL.no_job": string(SignalNoJob), "SIGNAL.duplicate": string(SignalDuplicate),
	"SIGNAL.too_late": string(SignalTooLate),

	"META.any_renamed": "any renamed", "META.capacity": capacityField, "META.slack": slackField, "META.held_cursor": "held cursor",
	"META.short_of_memory": shortOfMemoryField, "META.needs_audit": "needs audit", "META.paused_until": pauseField,
	"META.concurrency": concurrencyField, "META.rate": rateField, "META.tokens": tokensField, "META.token_waiter": tokenWaiterField,
	"META.held_back": heldBackField, "META.last_put_off": lastPutOffField, "META.sampled": sampledField, "META.dead_skipped": "dead skipped",
	"META.any_taken": anyTakenField, "META.turns": "turns", "META.last_joined": "last joined", "META.long_history": "long history",
	"META.keep_history": keepHistoryField, "META.outcomes": outcomesField, "META.total": totalPrefix,
	"META.total_done": totalPrefix + record.Done.String(), "META.total_cancelled": totalPrefix + record.Cancelled.String(),

	"TEXT.call_key": callKey, "TEXT.result_key": resultKey, "TEXT.last_result_key": lastResultKey, "TEXT.results_channel": resultsChannel,
	"TEXT.no_rate": Rate{}.encode(), "TEXT.sweep_now": sweepNowSuffix, "TEXT.dropped_result": droppedResult, "TEXT.dropped_results": "dropped_results",
	"TEXT.not_ready": notReadyText, "TEXT.hour_samples": LastHour.prefix, "TEXT.expired": record.ExpiredText, "TEXT.claim_only": claimOnlySuffix,
	"FORMAT.plain_byte": string(rune(record.PlainFormat)),

	// Redis is slow to turn a number into an argument, so these limits are text.
	"LIMIT.never": strconv.FormatInt(record.LastDue.UnixMilli(), 10), "LIMIT.keep_outcome": strconv.FormatInt(KeepResult.Milliseconds(), 10),
	"LIMIT.keep_marks": strconv.FormatInt(keepMarks.Milliseconds(), 10), "LIMIT.move_text": strconv.Itoa(maxMove),
	"LIMIT.over_any_claim": strconv.Itoa(MaxClaim + 1),

	"OWNER.interrupt": "!", // a prefix of a detached run's owner: its handler is to be interrupted
	"OWNER.followed":  "+", // a prefix of a detached run's owner: a debounced job follows the run
}

// keyNames returns KEY.x for each key, and the lists x.keys and x.types, where x is each use, ALL,
// or CONTENT (the keys that are deleted with a queue).
func keyNames() map[string]string {
	names := map[string]string{"KEY.prefix": "lib_prefix"}
	keys, types := map[use][]string{}, map[use][]string{}
	for _, k := range allKeys {
		code := "(lib_prefix .. " + luaString(k.name) + ")"
		names["KEY."+strings.ReplaceAll(k.name, ":", "_")] = code
		uses := []use{k.use, "ALL"}
		if !slices.Contains(outlastingKeys, k) {
			uses = append(uses, "CONTENT")
		}
		for _, u := range uses {
			keys[u], types[u] = append(keys[u], code), append(types[u], luaString(k.redisType))
		}
	}
	for u := range keys {
		names[string(u)+".keys"], names[string(u)+".types"] = luaTable(keys[u]), luaTable(types[u])
	}
	return names
}

var luaEscaper = strings.NewReplacer("\n", `\n`, "\x00", `\000`, "\x01", `\001`)

func luaString(text string) string { return "'" + luaEscaper.Replace(text) + "'" }

func luaTable(items []string) string { return "{" + strings.Join(items, ", ") + "}" }
