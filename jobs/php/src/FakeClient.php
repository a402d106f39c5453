<?php

declare(strict_types=1);

namespace Dueq;

use Dueq\Internal\Wire;

/** A client for unit tests. It keeps its jobs in memory, with the rules of keys, and runs none. */
final class FakeClient extends Client
{
    /** @var array<string, array<string, mixed>> by queue, kind and key */
    private array $jobs = [];

    public function __construct()
    {
    }

    /**
     * Returns the jobs that wait, each with "queue", "kind", "key", "args", "signals" by name, and the options that
     * were given, as the HTTP API names them.
     *
     * @return list<array<string, mixed>>
     */
    public function jobs(?string $kind = null): array
    {
        $isWanted = fn (array $job): bool => $kind === null || $kind === $job['kind'];
        return array_values(array_filter($this->jobs, $isWanted));
    }

    /** Changes take effect at once, whatever becomes of the transaction. */
    public function in(\PDO $connection, string $table = 'dueq_outbox'): Scheduler
    {
        return $this;
    }

    public function get(string $kind, string|int $key, ?string $queue = null): ?array
    {
        return $this->jobs[$this->find(self::ref($kind, $key, $queue))] ?? null;
    }

    public function result(Receipt $receipt, int|float $timeout = 25): End
    {
        return new End($this->get($receipt->kind, $receipt->key, $receipt->queue) ? 'pending' : 'cancelled');
    }

    protected function change(string $op, array $job): array
    {
        $id = $this->find($job);
        $found = isset($this->jobs[$id]);
        $value = Wire::decode(Wire::payloadOf($job));
        if ($op === 'schedule' && $found && !isset($job['replace']) && !isset($job['debounce'])) {
            return ['status' => 'duplicate'];
        } elseif ($op === 'schedule' && $found && isset($job['gather'])) {
            array_push($this->jobs[$id]['args'], ...$value);
            return ['status' => 'gathered'];
        } elseif ($op === 'schedule') {
            $this->jobs[$id] = ['args' => $value, 'signals' => []] + $job;
            return ['status' => $found ? 'replaced' : 'created'];
        } elseif ($op === 'signal') {
            return ['status' => $found ? $this->keepSignal($id, $job['name'], $value) : 'no_job'];
        } elseif ($op === 'cancel') {
            unset($this->jobs[$id]);
        } elseif ($found) {
            $time = ['in' => 0, 'at' => 0];
            $this->jobs[$id] = array_intersect_key($job, $time) + array_diff_key($this->jobs[$id], $time);
        }
        return ['found' => $found];
    }

    private function keepSignal(string $id, string $name, mixed $value): string
    {
        $isNew = !array_key_exists($name, $this->jobs[$id]['signals']);
        $this->jobs[$id]['signals'] += [$name => $value];
        return $isNew ? 'kept' : 'duplicate';
    }

    /** @param array<string, mixed> $job */
    private function find(array $job): string
    {
        $same = array_filter($this->jobs($job['kind']), fn (array $other): bool => $other['key'] === $job['key']);
        if (!isset($job['queue']) && count($same) > 1) {
            throw new Invalid('no queue is named, and the job is in several: name one');
        }
        return serialize([$job['queue'] ?? array_column($same, 'queue')[0] ?? '', $job['kind'], $job['key']]);
    }
}
