<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Dueq\Client;
use Dueq\Internal\Channel;
use Dueq\Internal\Http;
use Dueq\NotStored;
use Dueq\Receipt;
use Illuminate\Contracts\Queue\ClearableQueue;
use Illuminate\Contracts\Queue\Queue as QueueContract;

/**
 * Laravel's queue on dueq. A job's kind is its class, and its method dueq() can return options of
 * Scheduler::schedule(), such as its key.
 *
 * Laravel's methods have no types, so those here must take "mixed".
 */
final class Queue extends \Illuminate\Queue\Queue implements QueueContract, ClearableQueue
{
    /** Laravel counts attempts and ends a job that takes too long, so dueq's own limits stay out of its way. */
    private const MOST_ATTEMPTS = 65535;
    private const TIMEOUT_MARGIN = 60;
    private const NO_TIMEOUT = 366 * 86400;
    private const NO_KEY = ['key' => null, 'uniqueFor' => null, 'debounce' => null, 'debounceMost' => null];

    private ?Consumer $consumer = null;

    public function __construct(private string $default, bool $afterCommit)
    {
        $this->dispatchAfterCommit = $afterCommit;
    }

    public function push(mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        return $this->later(null, $job, $data, $queue);
    }

    public function later(mixed $delay, mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        $payload = $this->createPayload($job, $this->nameOf($queue), $data, $delay);
        $send = function () use ($job, $payload, $queue, $delay): string {
            $receipt = $this->store($payload, $queue, $delay);
            // The rest of a chain that is under way must not be dropped with a duplicate.
            $isLost = $receipt->status === 'duplicate' && $this->consumer !== null && !empty($job->chained);
            return ($isLost ? $this->store($payload, $queue, $delay, self::NO_KEY) : $receipt)->key;
        };
        return $this->enqueueUsing($job, $payload, $queue, $delay, $send);
    }

    /**
     * queue:retry calls this, and then forgets the failed job. So it must be stored, or this must throw.
     *
     * @param array<string, mixed> $options
     */
    public function pushRaw(mixed $payload, mixed $queue = null, array $options = []): string
    {
        $receipt = $this->store($payload, $queue, null);
        if ($receipt->status !== 'duplicate') {
            return $receipt->key;
        }
        [$client, $job] = [$this->container->make(Client::class), json_decode($payload, true)];
        $holder = $client->get($receipt->kind, $receipt->key, $receipt->queue);
        $isDead = ($holder['state'] ?? null) === 'dead';
        if ($isDead && $holder['args'] == $job) { // which keeps its place in its group
            $client->reschedule($receipt->kind, $receipt->key, $receipt->queue, in: 0);
        } elseif ($isDead) {
            $this->store($payload, $queue, null, ['replace' => true]);
        } elseif ($holder === null || $holder['args']['uuid'] !== $job['uuid']) {
            throw new NotStored("the key $receipt->key of $receipt->kind is taken by a newer job: retry this one "
                . 'once the key is free, or forget it');
        }
        return $receipt->key;
    }

    /** Waits for dueq to hand this process a job. That is of the queue which dueq has started the process for. */
    public function pop(mixed $queue = null, mixed $index = 0): ?Job
    {
        $this->consumer ??= new Consumer($this->container, $this->connectionName);
        return $this->consumer->next();
    }

    public function size(mixed $queue = null): int
    {
        $state = $this->call('GET', $queue);
        return $state['scheduled'] + $state['ready'] + $state['processing'];
    }

    public function pendingSize(mixed $queue = null): int
    {
        return $this->call('GET', $queue)['ready'];
    }

    public function delayedSize(mixed $queue = null): int
    {
        return $this->call('GET', $queue)['scheduled'];
    }

    public function reservedSize(mixed $queue = null): int
    {
        return $this->call('GET', $queue)['processing'];
    }

    public function creationTimeOfOldestPendingJob(mixed $queue = null): ?int
    {
        $state = $this->call('GET', $queue);
        return $state['ready'] > 0 ? time() - (int) $state['late_seconds'] : null;
    }

    public function clear(mixed $queue): int
    {
        [$count, $part] = [0, []];
        do {
            $part = $this->call('POST', $queue, '/jobs/cancel', ['kind' => '*', 'cursor' => $part['next'] ?? '']);
            $count += $part['count'];
        } while ($part['more']);
        return $count;
    }

    /**
     * Keeps the job's options in its payload, so that they outlast failed_jobs and queue:retry.
     *
     * @return array<string, mixed>
     */
    protected function createPayloadArray(mixed $job, mixed $queue, mixed $data = ''): array
    {
        $options = is_object($job) && method_exists($job, 'dueq') ? $job->dueq() : [];
        $options += isset($job->messageGroup) ? ['group' => $job->messageGroup] : [];
        if (isset($job->batchId)) { // a batch ends only once each of its jobs has run
            $options = array_diff_key($options, self::NO_KEY);
        }
        if (array_filter($options, 'is_object')) {
            throw new \Dueq\Invalid('the options of dueq() are texts and numbers: cast the key to a string');
        }
        return parent::createPayloadArray($job, $queue, $data) + ($options ? ['dueq' => $options] : []);
    }

    /** A row of the outbox waits for the commit by itself, and outlasts a crash just after it. */
    protected function shouldDispatchAfterCommit(mixed $job): bool
    {
        return Dueq::outboxTransaction() === null && parent::shouldDispatchAfterCommit($job);
    }

    /** @param array<string, mixed> $options take the place of the job's own */
    private function store(string $payload, ?string $queue, mixed $delay, array $options = []): Receipt
    {
        $job = json_decode($payload, true);
        $name = $job['displayName'] ?? '';
        $kind = class_exists($name) ? $name : $job['data']['commandName'] ?? $job['job'] ?? 'laravel';
        $options += ($delay === null ? [] : Dueq::when($delay)) + ($job['dueq'] ?? []);
        $options += ['queue' => $this->nameOf($queue), 'key' => $job['uuid'] ?? null];
        $options += ['maxAttempts' => self::MOST_ATTEMPTS];
        if (isset($job['timeout'])) {
            $options += ['timeout' => $job['timeout'] > 0 ? $job['timeout'] + self::TIMEOUT_MARGIN : self::NO_TIMEOUT];
        }
        // A job that dispatches its own next run would be a duplicate of itself.
        if (!isset($options['debounce']) && Channel::isRunning($options['queue'], $kind, (string) $options['key'])) {
            $options['replace'] = true;
        }
        return Dueq::scheduler()->schedule($kind, ...$options, payload: $payload);
    }

    private function nameOf(?string $queue): string
    {
        return $queue ?: $this->default;
    }

    /**
     * @param ?array<string, string> $body
     * @return array<string, mixed>
     */
    private function call(string $method, ?string $queue, string $action = '', ?array $body = null): array
    {
        $config = $this->container['config']['queue.connections.dueq'];
        $path = "/v1/queues/-$action?queue=" . rawurlencode($this->nameOf($queue));
        return (new Http($config['url'], $config['token']))->call($method, $path, $body);
    }
}
