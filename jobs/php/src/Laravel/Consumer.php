<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Dueq\Internal\Channel;
use Illuminate\Container\Container;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobProcessed;
use Illuminate\Queue\Events\WorkerStopping;

/** Feeds Laravel's own worker, `artisan queue:work`, with the jobs that dueq hands to its process. */
final class Consumer
{
    /** For how many seconds a job goes back while the application is down. It can be cancelled meanwhile. */
    private const MAINTENANCE_PAUSE = 5;

    private Channel $channel;
    private ?Job $job = null;
    private mixed $restartedAt;

    public function __construct(private Container $app, private string $connection)
    {
        try {
            $this->channel = Channel::open();
        } catch (\LogicException $e) { // the worker would only log this, once a second
            fwrite(STDERR, $e->getMessage() . "\n");
            exit(1);
        }
        $this->restartedAt = $this->lastRestart();
        // The events of a job that another one runs at once, by dispatchSync(), are not ours.
        $app['events']->listen(function (JobProcessed $event): void {
            $event->job === $this->job && $this->job->finish();
        });
        $app['events']->listen(function (JobExceptionOccurred $event): void {
            $event->job === $this->job && $this->job->threw($event->exception);
        });
        $app['events']->listen(WorkerStopping::class, function (): void {
            $this->job?->finish('it ran past its timeout');
        });
    }

    /**
     * Waits for a job. It does not return between two, since the worker would then sleep for seconds. So it looks out
     * for what the worker would: a signal, and queue:restart.
     */
    public function next(): Job
    {
        // If another listener has thrown, ours has not been called.
        $this->job?->finish("a listener of the queue's events has failed");
        $this->job = null;
        while (true) {
            $began = microtime(true);
            $hasJob = $this->channel->poll();
            if (!$hasJob || microtime(true) - $began > 0.01) { // otherwise the worker has just looked
                if ($this->app['queue.worker']->shouldQuit || $this->lastRestart() != $this->restartedAt) {
                    $this->stop();
                }
            }
            if ($hasJob && $this->read()) {
                return $this->job;
            }
        }
    }

    private function read(): bool
    {
        $job = new Job($this->app, $this->connection, $this->channel, $this->channel->next() ?? $this->stop());
        if ($this->app->isDownForMaintenance() && !in_array('--force', $_SERVER['argv'], true)) {
            $this->channel->answer(['outcome' => 'snooze', 'in' => self::MAINTENANCE_PAUSE]);
            return false;
        }
        if (!isset($job->payload()['job'])) {
            $this->channel->answer(['outcome' => 'put_off', 'error' => "the payload is not that of a Laravel job"]);
            return false;
        }
        $this->job = $job;
        return true;
    }

    private function lastRestart(): mixed
    {
        return $this->app['cache.store']->get('illuminate:queue:restart');
    }

    private function stop(): never
    {
        exit($this->app['queue.worker']->stop());
    }
}
