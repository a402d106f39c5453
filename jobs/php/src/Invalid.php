<?php

declare(strict_types=1);

namespace Dueq;

/** The call was refused, and will be again: its input or its token is wrong. */
final class Invalid extends NotStored
{
}
