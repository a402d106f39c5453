<?php

declare(strict_types=1);

require 'vendor/autoload.php';

const ID = 9007199254740993;
const ODD = '订单/../1 ?#&+%41';

$dueq = isset($argv[1]) ? new Dueq\FakeClient() : new Dueq\Client();
$schedule = function ($key, $replace = false) use ($dueq) {
    try {
        $args = ['id' => ID, 'text' => '订单'];
        return $dueq->schedule('order.close', $args, queue: 'orders', key: $key, in: 3600, replace: $replace)->status;
    } catch (Dueq\Invalid) {
        return 'invalid';
    }
};
echo implode(' ', [
    $schedule(ID),
    $schedule(ID),
    $schedule(ID, true),
    json_encode($dueq->get('order.close', ID)['args'], JSON_UNESCAPED_UNICODE),
    ...array_map(fn ($key) => $dueq->signal('order.close', $key, 'shipped', []), [ID, ID, 'none']),
    ...array_map(fn ($key) => json_encode($dueq->reschedule('order.close', $key, in: '2h')->found), [ID, 'none']),
    $schedule(ODD),
    ...array_map(fn ($key) => json_encode($dueq->cancel('order.close', $key)->found), [ID, ID, ODD]),
    $schedule(''),
]);
