<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Dueq\Internal\Channel;
use Dueq\Internal\Wire;
use Illuminate\Container\Container;

/** A job as Laravel's worker sees it. Its code can release or delete it and run on, so those calls only take note. */
final class Job extends \Illuminate\Queue\Jobs\Job implements \Illuminate\Contracts\Queue\Job
{
    private ?\Throwable $error = null;
    private int $releaseIn = 0;
    private bool $isFinished = false;
    /** @var ?array<string, mixed> */
    private ?array $decoded = null;

    /** @param array<string, mixed> $line */
    public function __construct(Container $container, string $connection, private Channel $channel, private array $line)
    {
        $this->container = $container;
        $this->connectionName = $connection;
        $this->queue = $line['queue'];
    }

    public function getJobId(): string
    {
        return $this->line['key'];
    }

    public function getRawBody(): string
    {
        return Wire::payloadOf($this->line);
    }

    /**
     * Laravel asks for it a dozen times a job.
     *
     * @return array<string, mixed>
     */
    public function payload(): array
    {
        return $this->decoded ??= (array) parent::payload();
    }

    public function attempts(): int
    {
        return $this->line['attempt'];
    }

    public function release(mixed $delay = 0): void
    {
        parent::release($delay);
        $this->releaseIn = max((int) $this->secondsUntil($delay), 0);
        if ($this->error !== null && !$this->hasFailed()) { // this is the worker's last word after an exception
            $this->finish();
        }
    }

    public function fail(mixed $e = null): void
    {
        $this->error = is_string($e) ? new \RuntimeException($e) : $e;
        parent::fail($e);
    }

    /** Notes that the job's code has thrown. Unless its fate is decided, the worker releases it next. */
    public function threw(\Throwable $e): void
    {
        $this->error ??= $e;
        if ($this->isDeletedOrReleased() || $this->hasFailed()) {
            $this->finish();
        }
    }

    /** Gives dueq the outcome. $cutOff says why the worker has left the job half way, if it has. */
    public function finish(?string $cutOff = null): void
    {
        if ($this->isFinished) {
            return;
        }
        $this->isFinished = true;
        $error = $this->error === null ? null : Channel::describe($this->error);
        $this->channel->answer(['last' => $cutOff !== null] + match (true) {
            $this->hasFailed() => ['outcome' => 'dead', 'error' => $error ?? 'the job called fail()'],
            $this->isReleased() => ['outcome' => 'retry', 'error' => $error ?? 'released', 'in' => $this->releaseIn],
            $cutOff !== null && !$this->isDeleted() => ['outcome' => 'retry', 'error' => $cutOff],
            default => ['outcome' => 'done'],
        });
    }
}
