<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Dueq\Client;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Queue\QueueManager;
use Illuminate\Queue\Worker;
use Illuminate\Support\Env;

/** Adds the queue connection "dueq". Laravel finds it by itself. */
final class ServiceProvider extends \Illuminate\Support\ServiceProvider
{
    public function register(): void
    {
        $config = $this->app['config'];
        $config->set('queue.connections.dueq', $config->get('queue.connections.dueq', []) + [
            'driver' => 'dueq',
            'url' => Env::get('DUEQ_URL'),
            'token' => Env::get('DUEQ_TOKEN'),
            'outbox' => Env::get('DUEQ_OUTBOX', false),
            'queue' => 'default',
        ]);
        $this->app->singleton(Client::class, fn (Application $app): Client => new Client(
            $app['config']['queue.connections.dueq.url'],
            $app['config']['queue.connections.dueq.token'],
        ));
        $this->callAfterResolving('queue', function (QueueManager $manager): void {
            $manager->addConnector('dueq', fn (): Connector => new Connector());
        });
        // In maintenance mode the worker would sleep on a job that dueq has handed over. The Consumer gives it back.
        if (getenv('DUEQ_RESIDENT') === '1') {
            $this->callAfterResolving('queue.worker', function (Worker $worker): void {
                (fn (): \Closure => $this->isDownForMaintenance = fn (): bool => false)->call($worker);
            });
        }
    }
}
