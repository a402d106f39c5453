<?php

declare(strict_types=1);

namespace Dueq;

/** The answer to scheduling a job. */
final class Receipt
{
    /**
     * @param string $status created, duplicate, replaced or gathered; or deferred, for a row of an outbox
     * @param ?\DateTimeImmutable $due null if it is deferred, or the duplicate of a job that is done
     * @param ?string $token tells this job from others with its key
     */
    public function __construct(
        public readonly string $status,
        public readonly string $queue,
        public readonly string $kind,
        public readonly string $key,
        public readonly ?\DateTimeImmutable $due = null,
        public readonly ?string $token = null,
    ) {
    }
}
