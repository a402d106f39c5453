<?php

declare(strict_types=1);

namespace Dueq;

/** The queue is at its capacity. */
final class QueueFull extends NotStored
{
}
