<?php

declare(strict_types=1);

return [
    'default' => 'mysql',
    'connections' => ['mysql' => ['driver' => 'mysql', 'url' => env('DB_URL'), 'charset' => 'utf8mb4']],
    'redis' => ['client' => 'phpredis', 'default' => ['url' => env('REDIS_URL')]],
];
