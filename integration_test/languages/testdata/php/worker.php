<?php

declare(strict_types=1);

require 'vendor/autoload.php';

use Dueq\Job;

function note($key, $word)
{
    file_put_contents('log', "$key $word\n", FILE_APPEND);
}

function isFirst($name)
{
    return @mkdir($name);
}

$worker = new Dueq\Worker();

$worker->handle('values', function (Job $job) {
    $saved = $job->step('keep', fn () => $job->args);
    $text = $saved['text'] . $job->key;
    return ['id' => $saved['id'] + 1, 'text' => $text, 'list' => $saved['list'], 'object' => (object) $saved['object']];
});

$worker->handle('outcome', function (Job $job) {
    note($job->key, $job->attempt);
    $then = $job->args['then'] ?? '';
    return match (true) {
        $then === 'dead' => $job->fail('no such order'),
        $then === 'nan' => NAN,
        $then === 'throw' => throw new RuntimeException('银行 is away'),
        !isFirst($job->key) => $job->args,
        $then === 'retry' => $job->retry('not yet', in: 0),
        $then === 'snooze' => $job->snooze(0.01),
        $then === 'checkpoint' => [$job->checkpoint(['id' => 7]), $job->snooze(0)],
        default => $job->again(0, ['id' => 8]),
    };
});

$worker->handle('steps', function (Job $job) {
    foreach (['reserve', 'charge', 'ship'] as $name) {
        $all[] = $job->step($name, fn () => note($job->key, $name) ?? "{$name}d");
        if ($name === $job->args['then'] && isFirst($job->key)) {
            note($job->key, 'hangs');
            sleep(3600);
        }
    }
    return $all;
});

$worker->handle('parcel', function (Job $job) {
    try {
        $job->sleep('pack', 0.02);
        $first = $job->waitAny('news', $job->args['id'], 'lost', 'shipped');
        $parcel = $job->wait('shipped', $job->args['id']);
    } catch (Exception) {
        $job->fail('parking was caught');
    }
    note($job->key, $parcel['text'] ?? 'none');
    return $parcel === null ? ['refund'] : [$first, $parcel['text']];
});

$state = 'sound';
$worker->handle('damage', fn (Job $job) => match ($job->args['then'] ?? '') {
    'throw' => throw new RuntimeException($GLOBALS['state'] = 'the connection is closed'),
    'exit' => exit(0),
    'hang' => sleep(3600),
    'own key' => (new Dueq\Client())->schedule($job->kind, queue: $job->queue, key: $job->key),
    '' => $GLOBALS['state'],
});

$worker->run();
