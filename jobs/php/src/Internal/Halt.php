<?php

declare(strict_types=1);

namespace Dueq\Internal;

/** Leaves a handler whose outcome is decided. It is an Error, so that `catch (Exception)` lets it pass. */
final class Halt extends \Error
{
}
