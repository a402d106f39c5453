<?php

declare(strict_types=1);

namespace Dueq;

/** How a job ended. */
final class End
{
    /**
     * @param string $outcome done, dead, cancelled or replaced; gone, if that is no longer known; or pending
     * @param mixed $result of a job that is done
     */
    public function __construct(
        public readonly string $outcome,
        public readonly mixed $result = null,
        public readonly ?string $error = null,
    ) {
    }
}
