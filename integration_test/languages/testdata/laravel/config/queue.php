<?php

declare(strict_types=1);

return [
    'default' => env('QUEUE_CONNECTION'),
    'connections' => [
        'sync' => ['driver' => 'sync'],
        'redis' => ['driver' => 'redis', 'queue' => 'default', 'retry_after' => 90, 'block_for' => env('BLOCK_FOR')],
    ],
    'failed' => ['driver' => 'database-uuids', 'database' => 'mysql', 'table' => 'failed_jobs'],
];
