<?php

declare(strict_types=1);

namespace Dueq;

use Dueq\Internal\Http;
use Dueq\Internal\Wire;

/** Schedules, changes and reads jobs through dueq's HTTP API. */
class Client extends Scheduler
{
    private const MOST_UNANSWERED = 1000;

    private Http $http;
    /** @var array<string, array{string, string}> by kind and key: a schedule's digest, and its Idempotency-Key */
    private array $unanswered = [];

    /** The defaults are the variables DUEQ_URL and DUEQ_TOKEN, which a worker sets for its handlers. */
    public function __construct(?string $url = null, #[\SensitiveParameter] ?string $token = null)
    {
        $this->http = new Http($url, $token);
    }

    /** Returns a scheduler whose changes are rows of the outbox, in the connection's transaction. */
    public function in(\PDO $connection, string $table = 'dueq_outbox'): Scheduler
    {
        return new Outbox($connection, $table);
    }

    /**
     * Returns a job with the fields that the HTTP API gives and its decoded "args", or null if the key has none.
     *
     * @return ?array<string, mixed>
     */
    public function get(string $kind, string|int $key, ?string $queue = null): ?array
    {
        $job = $this->http->call('GET', self::path(self::ref($kind, $key, $queue)));
        return isset($job['code']) ? null : $job + ['args' => Wire::decode(Wire::payloadOf($job))];
    }

    /** Waits for a receipt's job to end. After $timeout seconds the outcome is pending. */
    public function result(Receipt $receipt, int|float $timeout = 25): End
    {
        if ($receipt->token === null) { // the latest job of its key may be an earlier one
            return $receipt->status === 'duplicate' && $receipt->due === null
                ? new End('done')
                : throw new Invalid('the receipt of a debounced or deferred call stands for no one job');
        }
        $path = self::path((array) $receipt, '/result', ['token' => $receipt->token]);
        $deadline = microtime(true) + $timeout;
        do {
            $wait = min(max($deadline - microtime(true), 0.1), 25);
            $end = $this->http->call('GET', $path . '&wait=' . (int) ($wait * 1000) . 'ms', null, $wait);
        } while (($end['outcome'] ?? null) === 'pending' && microtime(true) < $deadline);
        return new End($end['outcome'] ?? 'gone', Wire::decode(Wire::payloadOf($end)), $end['error'] ?? null);
    }

    protected function change(string $op, array $job): array
    {
        $body = array_diff_key($job, ['queue' => 0, 'kind' => 0, 'key' => 0]);
        $identity = "{$job['kind']}\t{$job['key']}";
        $earlier = $this->unanswered[$identity] ?? null;
        unset($this->unanswered[$identity]);
        $reply = match ($op) {
            'schedule' => $this->post($job, $identity, $earlier),
            'cancel' => $this->http->call('DELETE', self::path($job, '', $body ? ['interrupt' => 'true'] : [])),
            default => $this->http->call('POST', self::path($job, "/$op"), $body),
        };
        if ($op === 'reschedule') {
            $code = $reply['code'] ?? null;
            return ['found' => $code !== 'not_found', 'running' => $code === 'conflict'];
        }
        return isset($reply['code']) ? throw new NotStored($reply['detail']) : $reply;
    }

    /**
     * Schedules a job. If the key's last call was the same and had an unknown outcome, this is sent as its repeat,
     * so it makes no second job even if the first has run by now. A debounced call is meant to be made again.
     *
     * @param array<string, mixed> $job
     * @param ?array{string, string} $earlier
     * @return array<string, mixed>
     */
    private function post(array $job, string $identity, ?array $earlier): array
    {
        $digest = hash('sha256', Wire::encode($job));
        $isRepeat = $digest === ($earlier[0] ?? null);
        $name = $isRepeat ? $earlier[1] : bin2hex(random_bytes(16));
        $path = '/v1/queues/-/jobs?queue=' . rawurlencode($job['queue']);
        try {
            return $this->http->call('POST', $path, array_diff_key($job, ['queue' => 0]), name: $name);
        } catch (Failure $e) {
            if ($isRepeat || $e instanceof OutcomeUnknown && !isset($job['debounce'])) {
                $this->unanswered = array_slice($this->unanswered, 1 - self::MOST_UNANSWERED);
                $this->unanswered[$identity] = [$digest, $name];
            }
            throw $e;
        }
    }

    /**
     * Names a job in the query, which no proxy rewrites.
     *
     * @param array<string, mixed> $job
     * @param array<string, ?string> $query
     */
    private static function path(array $job, string $action = '', array $query = []): string
    {
        $query += ['queue' => $job['queue'] ?? null, 'kind' => $job['kind'], 'key' => $job['key']];
        return "/v1/queues/-/jobs/-/-$action?" . http_build_query($query, '', '&', PHP_QUERY_RFC3986);
    }
}
