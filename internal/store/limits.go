package store

import "github.com/dueq-go/dueq/internal/record"

// The bounds of one script's work. A batch ends at the job that reaches the limit on either jobs or
// bytes.
const (
	maxBatch = 500
	// maxMove bounds what a script does with tickets alone.
	maxMove  = 1000
	pageSize = 200
	// maxBatchBytes bounds both the jobs that a caller sends, and the records that a script reads:
	// see lib/reader.lua.
	maxBatchBytes = 1 << 20
	// readAtOnce is how many records a script reads before it has counted their bytes.
	readAtOnce = 50

	// MaxClaim is the most jobs that one exchange claims.
	MaxClaim = 250
	// MaxClaimBytes ends a claim at the job that brings the claim's external payloads to this total
	// size.
	MaxClaimBytes = 4 << 20

	// maxArguments is the most arguments that a script passes to one command.
	maxArguments = 2 * maxMove
	// maxUnpacked is the most values that every server's Lua can unpack. Redis stops at 8,000, and
	// 6.2 crashes just below that.
	maxUnpacked = 5000

	// memoryMarginPercent is how far past maxmemory the writes of running jobs may take Redis: see
	// lib/guard.lua.
	memoryMarginPercent = 10
)

// How the limits relate. Each of these fails to compile if it is negative.
const (
	_ = uint(maxUnpacked - maxArguments)
	_ = uint(-(maxArguments % 2)) // a command that goes in parts keeps its pairs together

	// These go to one command whole, with two arguments for each job or step.
	_ = uint(maxArguments - 2*maxBatch)
	_ = uint(maxUnpacked - 2*(record.MaxSteps+2))
	_ = uint(maxUnpacked - 2*(maxMove+2*maxBatch)) // the turns of a move's groups, and of an acknowledgement's

	// A page is cancelled or rescheduled, and a claim acknowledged, as one batch.
	_ = uint(maxBatch - pageSize - readAtOnce)
	_ = uint(maxBatch - MaxClaim)
	_ = uint(maxMove - (MaxClaim + 1))

	// Tickets are limited by number, not by size. With the default limits on keys and names, their
	// number bounds their bytes too.
	_ = uint(maxBatchBytes - maxMove*(record.TicketHeadSize+record.DefaultMaxName+1+record.DefaultMaxKey))
)
