<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Dueq\Change;
use Dueq\Client;
use Dueq\FakeClient;
use Dueq\Scheduler;
use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\ShouldBeUnique;
use Illuminate\Queue\CallQueuedHandler;
use Illuminate\Support\Carbon;

/** Changes a job by its class and key, in whichever queue it is. */
final class Dueq
{
    public static function cancel(string $class, string|int $key): Change
    {
        $app = Container::getInstance();
        $unique = is_a($class, ShouldBeUnique::class, true) ? $app->make(Client::class)->get($class, $key) : null;
        $change = self::scheduler()->cancel($class, $key);
        if ($unique !== null && !$change->running) {
            // Laravel frees a unique job's lock only once it has run, and has no public call for that.
            $free = fn (): mixed => $this->ensureUniqueJobLockIsReleased($this->getCommand($unique['args']['data']));
            $free->call($app->make(CallQueuedHandler::class));
        }
        return $change;
    }

    /** Gives a job a new delay or time, as delay() does. */
    public static function postpone(string $class, string|int $key, int|\DateInterval|\DateTimeInterface $delay): Change
    {
        return self::scheduler()->reschedule($class, $key, ...self::when($delay));
    }

    /** Makes the connection "dueq" and this class keep jobs in memory, for a test. */
    public static function fake(): FakeClient
    {
        return Container::getInstance()->instance(Client::class, new FakeClient());
    }

    /** Returns the outbox, if the application has one and is in a transaction, and otherwise the client. */
    public static function scheduler(): Scheduler
    {
        $client = Container::getInstance()->make(Client::class);
        $transaction = self::outboxTransaction();
        return $transaction === null ? $client : $client->in($transaction);
    }

    /** @internal */
    public static function outboxTransaction(): ?\PDO
    {
        $app = Container::getInstance();
        $outbox = $app['config']['queue.connections.dueq.outbox'];
        if (!$outbox) {
            return null;
        }
        $database = $app['db']->connection(filter_var($outbox, FILTER_VALIDATE_BOOL) ? null : $outbox);
        return $database->transactionLevel() > 0 ? $database->getPdo() : null;
    }

    /**
     * @internal
     * @return array{in?: int|float, at?: \DateTimeInterface}
     */
    public static function when(int|float|string|\DateInterval|\DateTimeInterface $delay): array
    {
        return match (true) {
            $delay instanceof \DateTimeInterface => ['at' => $delay],
            $delay instanceof \DateInterval => ['at' => Carbon::now()->add($delay)],
            default => ['in' => max((float) $delay, 0)],
        };
    }
}
