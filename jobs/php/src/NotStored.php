<?php

declare(strict_types=1);

namespace Dueq;

/** The change was certainly not made. */
class NotStored extends Failure
{
}
