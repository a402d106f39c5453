<?php

declare(strict_types=1);

namespace Dueq\Symfony;

use Symfony\Component\Messenger\Stamp\NonSendableStampInterface;

/**
 * Marks the envelope that a transport has received, to tell its retry from a new message.
 *
 * @internal
 */
final class DeliveryStamp implements NonSendableStampInterface
{
}
