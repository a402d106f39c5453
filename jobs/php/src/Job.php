<?php

declare(strict_types=1);

namespace Dueq;

use Dueq\Internal\Channel;
use Dueq\Internal\Halt;
use Dueq\Internal\Wire;

/**
 * One run of a job. After a sleep, a wait, a retry or a crash, its handler runs again from the top.
 *
 * A length of time is a number of seconds, or a text such as "1d12h".
 */
final class Job
{
    public readonly string $queue;
    public readonly string $kind;
    public readonly string $key;
    /** The payload, decoded as by json_decode() to arrays. One that is not JSON stays a string. */
    public readonly mixed $args;
    public readonly string $payload;
    /** Counts from 1. */
    public readonly int $attempt;
    public readonly int $maxAttempts;
    /** The same in every attempt of this job, and in no other job. Give it to a payment provider. */
    public readonly string $idempotencyKey;

    /** @var ?array<string, mixed> the outcome, once one is decided, whatever the handler goes on to do */
    private ?array $decided = null;
    private bool $isStopping = false;

    /**
     * @internal
     * @param array<string, mixed> $line
     */
    public function __construct(private Channel $channel, private array $line)
    {
        $this->queue = $line['queue'];
        $this->kind = $line['kind'];
        $this->key = $line['key'];
        $this->payload = Wire::payloadOf($line);
        $this->args = Wire::decode($this->payload);
        $this->attempt = $line['attempt'];
        $this->maxAttempts = $line['max_attempts'];
        $this->idempotencyKey = $line['idempotency_key'];
    }

    public function due(): \DateTimeImmutable
    {
        return new \DateTimeImmutable($this->line['due']);
    }

    public function group(): ?string
    {
        return $this->line['group'] ?? null;
    }

    /** @return array<string, string> */
    public function headers(): array
    {
        return $this->line['headers'];
    }

    /** @return list<string> */
    public function tags(): array
    {
        return $this->line['tags'] ?? [];
    }

    /**
     * Calls $do, and saves what it returns. A later run gets the saved value, and does not call $do. Every run gets
     * the value as JSON gives it back, so an object becomes an array.
     */
    public function step(string $name, callable $do): mixed
    {
        $saved = $this->call(['call' => 'step', 'name' => $name]);
        if ($saved['found']) {
            return Wire::decode(Wire::payloadOf($saved));
        }
        try {
            $value = $do();
        } catch (\Throwable $e) {
            $this->channel->call(['call' => 'forget', 'name' => $name]);
            throw $e;
        }
        $payload = $this->encode($value, "the step \"$name\" is done, but its value");
        $this->call(['call' => 'save', 'name' => $name, 'payload' => $payload]);
        return Wire::decode($payload);
    }

    /** Parks the job until a time, or until a length of time has passed since a run first came here. */
    public function sleep(string $name, int|float|string|\DateTimeInterface $until): void
    {
        $this->call(['call' => 'sleep', 'name' => $name] + Wire::when($until));
    }

    /** Parks the job until a signal comes, and returns its value, or true if it has none. At the timeout: null. */
    public function wait(string $signal, int|float|string $timeout): mixed
    {
        $reply = $this->call(['call' => 'wait', 'name' => $signal, 'in' => $timeout]);
        return $reply['found'] ? Wire::decode(Wire::payloadOf($reply)) ?? true : null;
    }

    /** Parks the job until one of some signals comes, and returns its name. At the timeout: null. */
    public function waitAny(string $name, int|float|string $timeout, string ...$signals): ?string
    {
        $call = ['call' => 'wait_any', 'name' => $name, 'in' => $timeout, 'signals' => array_values($signals)];
        return $this->call($call)['signal'] ?? null;
    }

    /** Makes the next run begin with other arguments. */
    public function checkpoint(mixed $args): void
    {
        $this->call(['call' => 'checkpoint', 'payload' => $this->encode($args, 'the checkpoint')]);
    }

    /** Whether the worker had been asked to stop at the last step or checkpoint. A long loop can then snooze(0). */
    public function isStopping(): bool
    {
        return $this->isStopping;
    }

    public function progress(int $done, int $total): void
    {
        $this->channel->tell(['progress' => ['done' => $done, 'total' => $total]]);
    }

    /** Ends the run. The job runs again then, with no attempt used. */
    public function snooze(int|float|string|\DateTimeInterface $when): never
    {
        $this->decide(['outcome' => 'snooze'] + Wire::when($when));
    }

    /** Ends the run as done, and schedules a successor with the same key. */
    public function again(int|float|string|\DateTimeInterface $when, mixed $args): never
    {
        $this->decide(['outcome' => 'again', 'payload' => $this->encode($args, 'the successor')] + Wire::when($when));
    }

    /** Ends the run as a failed attempt. $in replaces the backoff. */
    public function retry(string $reason, int|float|string|null $in = null): never
    {
        $this->decide(['outcome' => 'retry', 'error' => $reason, 'in' => $in]);
    }

    /** Ends the run, and makes the job dead. */
    public function fail(string $reason): never
    {
        $this->decide(['outcome' => 'dead', 'error' => $reason]);
    }

    /**
     * Runs a handler, and returns the answer to give.
     *
     * @internal
     * @return array<string, mixed>
     */
    public function run(callable $handler): array
    {
        try {
            $result = $handler($this);
            return $this->decided ?? ['outcome' => 'done', 'result' => $result];
        } catch (\Throwable $e) {
            // The process may be damaged, as by a connection that has been closed, so a new one follows.
            return $this->decided ?? ['outcome' => 'retry', 'error' => Channel::describe($e), 'last' => true];
        }
    }

    /**
     * @param array<string, mixed> $call
     * @return array<string, mixed>
     */
    private function call(array $call): array
    {
        $reply = $this->decided === null ? $this->channel->call($call) : ['halt' => 'the run has ended'];
        if (isset($reply['halt'])) {
            $this->decide(['outcome' => 'retry', 'error' => $reply['halt']]); // the worker knows the real outcome
        }
        $this->isStopping = $reply['stopping'] ?? false;
        return $reply;
    }

    /** @param array<string, mixed> $answer */
    private function decide(array $answer): never
    {
        $this->decided ??= $answer;
        throw new Halt($answer['error'] ?? "the job's outcome is {$answer['outcome']}");
    }

    /** Another attempt would only fail in the same way, so a value that cannot be written makes the job dead. */
    private function encode(mixed $value, string $what): string
    {
        try {
            return Wire::encode($value);
        } catch (\JsonException $e) {
            $this->fail("$what cannot be written: {$e->getMessage()}");
        }
    }
}
