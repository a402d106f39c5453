<?php

declare(strict_types=1);

require 'vendor/autoload.php';

try {
    echo (new Dueq\Client())->schedule('k', str_repeat('x', (int) $argv[2]), queue: $argv[1], in: 3600)->status;
} catch (Dueq\Failure $e) {
    echo (new ReflectionClass($e))->getShortName();
}
