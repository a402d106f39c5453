<?php

declare(strict_types=1);

namespace Dueq;

/** What a cancel or a reschedule found. */
final class Change
{
    /**
     * @param bool $found the key had a job
     * @param bool $running its handler had started: a cancel does not stop that, and a reschedule changes nothing
     * @param bool $deferred it is a row of an outbox, so neither is known yet
     */
    public function __construct(
        public readonly bool $found = false,
        public readonly bool $running = false,
        public readonly bool $deferred = false,
    ) {
    }
}
