<?php

declare(strict_types=1);

require 'vendor/autoload.php';

$driver = getenv('DB_DRIVER') === 'mysql' ? 'mysql' : 'pgsql';
$dsn = "$driver:host=127.0.0.1;port=" . getenv('DB_PORT') . ';dbname=' . getenv('DB_NAME');
$pdo = new PDO($dsn, 'dueq', getenv('DB_PASSWORD'));
$dueq = new Dueq\Client();

$pdo->beginTransaction();
$dueq->in($pdo)->schedule('parcel', ['id' => 600], queue: 'orders', key: 'rolled-back');
$pdo->rollBack();

$pdo->beginTransaction();
$dueq->in($pdo)->schedule('parcel', ['id' => 600], queue: 'orders', key: 'cancelled', in: 600);
$dueq->in($pdo)->cancel('parcel', 'cancelled');
$receipt = $dueq->in($pdo)->schedule('parcel', ['id' => 600], queue: 'orders', key: 1042, in: '1h', tags: ['t']);
$dueq->in($pdo)->signal('parcel', 1042, 'shipped', ['text' => '顺丰😀']);
$dueq->in($pdo)->reschedule('parcel', 1042, at: new DateTime());
$pdo->commit();

try {
    $dueq->result($receipt);
} catch (Dueq\Invalid) {
    echo "$receipt->status Invalid";
}
