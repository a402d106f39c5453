<?php

declare(strict_types=1);

namespace App;

use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Bus\Dispatchable;
use Illuminate\Queue\InteractsWithQueue;

/** It knows nothing of dueq. */
class Plain implements ShouldQueue
{
    use \Illuminate\Bus\Batchable;
    use Dispatchable;
    use InteractsWithQueue;
    use Queueable;

    public function __construct(
        public $name,
        public $then = '',
        public $tries = null,
        public $backoff = null,
        public $timeout = null,
    ) {
    }

    public function handle()
    {
        $this->note($this->attempts());
        match ($this->then) {
            'throw' => throw new \RuntimeException('银行 is away'),
            'mended' => file_exists('mended') or throw new \RuntimeException('not yet mended'),
            'release' => $this->attempts() === 1 && [$this->release(1), $this->note('released')],
            'fail' => $this->fail(new \RuntimeException('no such order')),
            'delete' => [$this->delete(), $this->note('deleted')],
            'garbled' => throw new \RuntimeException("not UTF-8: \xff"),
            'hang' => sleep(3600),
            'exit' => exit(1),
            'inner' => [self::dispatchSync('inner-sync'), self::dispatch('inner-queued'), $this->note('after')],
            'next' => static::dispatch($this->name),
            '' => null,
        };
    }

    public function failed(\Throwable $e)
    {
        $this->note('failed');
    }

    private function note($word)
    {
        file_put_contents('log', "$this->name $word\n", FILE_APPEND);
    }
}

class CloseOrder extends Plain
{
    public function dueq(): array
    {
        return ['key' => $this->name, 'group' => 'customer-7'];
    }
}

class Renew extends Plain
{
    public function dueq(): array
    {
        return ['key' => $this->name, 'group' => 'customer-8', 'ordered' => true, 'uniqueFor' => 3600];
    }
}

class Remind extends CloseOrder implements \Illuminate\Contracts\Queue\ShouldBeUnique
{
}

/** For the benchmark: it notes how late it is, if it has a due time. */
class Timed implements ShouldQueue
{
    use Dispatchable;
    use Queueable;

    public function __construct(public $due = null)
    {
    }

    public function handle()
    {
        $this->due && file_put_contents('log', (microtime(true) - $this->due) . "\n", FILE_APPEND);
    }
}
