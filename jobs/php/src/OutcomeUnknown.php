<?php

declare(strict_types=1);

namespace Dueq;

/** The change was sent and never confirmed, so it may have been made. */
final class OutcomeUnknown extends Failure
{
}
