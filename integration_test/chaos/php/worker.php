<?php

// The handlers of a chaos run's PHP workers.

declare(strict_types=1);

require __DIR__ . '/vendor/autoload.php';
require __DIR__ . '/journal.php';

const RETRY_DELAY = 0.3;
/** PHP is not told when its job was claimed. That was after the due time, and at most this many microseconds ago. */
const CLAIMED_WITHIN = 3_000_000;

$worker = new Dueq\Worker();

$worker->handle('task', function (Dueq\Job $job): void {
    $task = $job->args;
    $due = (int) $job->due()->format('Uu');
    $isIntact = $task['filler'] === filler($task['id'], $task['size']);
    journal('claim', $task['id'], now(), min(now() - $due, CLAIMED_WITHIN));
    $start = journal('start', $task['id'], $due, $job->attempt, $isIntact ? 'intact' : 'corrupt');
    usleep($task['takes']);
    $outcome = match (true) {
        $task['plan'] === 'fail' => 'permanent',
        in_array($task['plan'], ['retry', 'throw', 'exit']) && $job->attempt === 1 => 'failed',
        in_array($task['plan'], ['snooze', 'again']) && $due < $task['until'] => 'snoozed',
        default => 'done',
    };
    journal('end', $task['id'], now() + (int) (RETRY_DELAY * 1e6), $start, $outcome);
    match ($outcome === 'done' ? 'none' : $task['plan']) {
        'none' => null,
        'fail' => $job->fail('as planned'),
        'retry' => $job->retry('as planned', RETRY_DELAY),
        'throw' => throw new RuntimeException('as planned'),
        'exit' => exit(0),
        'snooze' => $job->snooze(RETRY_DELAY),
        'again' => $job->again(RETRY_DELAY, $task),
    };
});

$worker->handle('member', function (Dueq\Job $job): int {
    $drawn = $job->step('draw', fn (): int => random_int(1, 1_000_000_000));
    journal('step', $job->args, number: $drawn);
    $value = $job->wait('go ahead', 0.2);
    journal('waited', $job->args, number: $value ?? 0);
    $job->sleep('rest', 0.2);
    journal('finish', $job->args);
    return $drawn;
});

$worker->run();
