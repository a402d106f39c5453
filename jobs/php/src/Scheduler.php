<?php

declare(strict_types=1);

namespace Dueq;

use Dueq\Internal\Channel;
use Dueq\Internal\Wire;

/**
 * The calls that change jobs, which both a Client and an Outbox have.
 *
 * A length of time is a number of seconds, or a text such as "1d12h".
 */
abstract class Scheduler
{
    /**
     * Schedules a job. If its key has a job already, that one is kept, unless $replace is set.
     * The options are the fields of a job in the HTTP API.
     *
     * @param mixed $args any value that JSON can hold
     * @param array<string, string> $headers
     * @param list<string> $tags
     * @param ?string $payload bytes to store in place of $args
     */
    public function schedule(
        string $kind,
        mixed $args = null,
        string $queue = 'default',
        string|int|null $key = null,
        int|float|string|null $in = null,
        ?\DateTimeInterface $at = null,
        bool $replace = false,
        array $headers = [],
        ?int $maxAttempts = null,
        int|float|string|null $timeout = null,
        bool $urgent = false,
        ?\DateTimeInterface $startBy = null,
        int|float|string|null $startWithin = null,
        string|int|null $group = null,
        bool $ordered = false,
        bool $skipDead = false,
        int|float|string|null $debounce = null,
        int|float|string|null $debounceMost = null,
        bool $gather = false,
        int|float|string|null $uniqueFor = null,
        array $tags = [],
        ?string $after = null,
        int|float|string|null $afterTimeout = null,
        ?string $payload = null,
    ): Receipt {
        if ($key === null && ($debounce ?? $uniqueFor) !== null) {
            throw new Invalid('a job that is debounced or unique needs a key for later calls to find it by');
        } elseif ($in !== null && $at !== null) {
            throw new Invalid('give in or at, not both');
        }
        $job = self::ref($kind, $key ?? bin2hex(random_bytes(10)), $queue);
        if (!$replace && $debounce === null && Channel::isRunning($queue, $kind, $job['key'])) {
            throw new Invalid("the handler schedules its own job's key, which is taken while it runs: "
                . 'call $job->again() instead, or give replace');
        }
        $reply = $this->send('schedule', $job + self::payload($args, $payload) + [
            'in' => $in, 'at' => Wire::time($at), 'replace' => $replace, 'headers' => (object) $headers,
            'max_attempts' => $maxAttempts, 'timeout' => $timeout, 'urgent' => $urgent,
            'start_by' => Wire::time($startBy), 'start_within' => $startWithin,
            'group' => $group, 'ordered' => $ordered, 'skip_dead' => $skipDead,
            'debounce' => $debounce, 'debounce_most' => $debounceMost, 'gather' => $gather, 'unique_for' => $uniqueFor,
            'tags' => array_values($tags), 'after' => $after, 'after_timeout' => $afterTimeout,
        ]) + $job;
        $due = isset($reply['due']) && !isset($reply['taken_until']) ? new \DateTimeImmutable($reply['due']) : null;
        $token = $reply['token'] ?? null;
        return new Receipt($reply['status'], $reply['queue'], $reply['kind'], $reply['key'], $due, $token);
    }

    /**
     * Removes a job, in any state. Without a queue it is looked for in all of them.
     *
     * @param bool $interrupt also end its handler, if that has started
     */
    public function cancel(string $kind, string|int $key, ?string $queue = null, bool $interrupt = false): Change
    {
        return self::changeOf($this->send('cancel', self::ref($kind, $key, $queue) + ['interrupt' => $interrupt]));
    }

    /**
     * Gives a job a new time. A dead job is revived.
     *
     * @param bool $force even if it is running
     */
    public function reschedule(
        string $kind,
        string|int $key,
        ?string $queue = null,
        int|float|string|null $in = null,
        ?\DateTimeInterface $at = null,
        bool $force = false,
    ): Change {
        if (($in === null) === ($at === null)) {
            throw new Invalid('give the new time as one of in and at');
        }
        $job = self::ref($kind, $key, $queue) + Wire::when($in ?? $at) + ['force' => $force];
        return self::changeOf($this->send('reschedule', $job));
    }

    /** Sends a job a signal, and returns kept, duplicate, too_late or no_job; or deferred, in an outbox. */
    public function signal(
        string $kind,
        string|int $key,
        string $name,
        mixed $value = null,
        ?string $queue = null,
    ): string {
        $job = self::ref($kind, $key, $queue) + ['name' => $name] + self::payload($value, null);
        return $this->send('signal', $job)['status'];
    }

    /**
     * Makes a change, given as a row of the outbox has it, and returns the answer as the HTTP API has it.
     *
     * @param array<string, mixed> $job
     * @return array<string, mixed>
     */
    abstract protected function change(string $op, array $job): array;

    /** @return array{queue: ?string, kind: string, key: string} */
    protected static function ref(string $kind, string|int $key, ?string $queue): array
    {
        if (in_array('', [$kind, $key, $queue], true)) {
            throw new Invalid('the kind, the key or the queue is empty');
        }
        return ['queue' => $queue, 'kind' => $kind, 'key' => (string) $key];
    }

    /**
     * @param array<string, mixed> $job
     * @return array<string, mixed>
     */
    private function send(string $op, array $job): array
    {
        try {
            return $this->change($op, array_filter($job, fn (mixed $v): bool => $v !== null && $v !== false));
        } catch (\JsonException $e) {
            throw new Invalid('a name or an option cannot be written as JSON: ' . $e->getMessage(), 0, $e);
        }
    }

    /** @return array<string, string> */
    private static function payload(mixed $value, ?string $bytes): array
    {
        if ($bytes !== null && $value !== null) {
            throw new Invalid('give args or payload, not both');
        } elseif ($bytes !== null) {
            return preg_match('//u', $bytes) ? ['payload' => $bytes] : ['payload_base64' => base64_encode($bytes)];
        }
        try {
            return $value === null ? [] : ['payload' => Wire::encode($value)];
        } catch (\JsonException $e) {
            throw new Invalid('the value cannot be written as JSON: ' . $e->getMessage(), 0, $e);
        }
    }

    /** @param array<string, mixed> $reply */
    private static function changeOf(array $reply): Change
    {
        return new Change($reply['found'] ?? false, $reply['running'] ?? false, isset($reply['status']));
    }
}
