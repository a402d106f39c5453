<?php

declare(strict_types=1);

namespace Dueq\Laravel;

use Illuminate\Queue\Connectors\ConnectorInterface;

final class Connector implements ConnectorInterface
{
    /** @param array<string, mixed> $config */
    public function connect(array $config): Queue
    {
        return new Queue($config['queue'] ?? 'default', (bool) ($config['after_commit'] ?? false));
    }
}
