<?php

declare(strict_types=1);

namespace Dueq\Symfony;

use Symfony\Component\Messenger\Stamp\StampInterface;

/** Gives a message options of Scheduler::schedule(), by name: new DueqStamp(key: $order->id). */
final class DueqStamp implements StampInterface
{
    /** @var array<string, mixed> */
    public readonly array $options;

    /** @param array<string, mixed> $options is for serializers, which pass the property back by its name */
    public function __construct(string|int|null $key = null, array $options = [], mixed ...$more)
    {
        $this->options = ($key === null ? [] : ['key' => $key]) + $more + $options;
    }
}
