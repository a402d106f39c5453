<?php

declare(strict_types=1);

namespace Dueq;

/** A call to dueq has failed. Those that change something throw one of the subclasses. */
class Failure extends \RuntimeException
{
}
