<?php

declare(strict_types=1);

/** Returns the time in microseconds since 1970. */
function now(): int
{
    $time = gettimeofday();
    return $time['sec'] * 1_000_000 + $time['usec'];
}

/** Appends a line, as check.Line describes it, to this process's own journal. Returns the line's number. */
function journal(string $event, int $job, int $time = 0, int $number = 0, string $word = '-'): int
{
    static $file, $lines = 0;
    $file ??= fopen(getenv('JOURNAL') . '-' . getmypid() . '.journal', 'a');
    fwrite($file, implode(' ', [$event, now(), $job, $time, $number, $word]) . "\n");
    return ++$lines;
}

/** Returns the text that fills a job's payload. */
function filler(int $job, int $size): string
{
    return substr(str_repeat("$job-", intdiv($size, 2)), 0, $size);
}
