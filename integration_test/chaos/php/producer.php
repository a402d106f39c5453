<?php

// A chaos run's PHP producer. It takes a seed, its own number, and for how many seconds to schedule jobs.

declare(strict_types=1);

require __DIR__ . '/vendor/autoload.php';
require __DIR__ . '/journal.php';

const FIRST_TASK = 1_400_000_000;
const FIRST_MEMBER = 1_500_000_001;
/** The filler that, with the other arguments, just fits in 1 MiB. */
const LARGEST = (1 << 20) - 256;
const PLANS = ['fail', 'retry', 'throw', 'exit', 'snooze', 'again'];

/** Makes a call until it is answered. */
function insist(callable $call): mixed
{
    for (;; usleep(100_000)) {
        try {
            return $call();
        } catch (Dueq\Invalid $e) {
            throw $e;
        } catch (Dueq\Failure) {
            continue;
        }
    }
}

/** Schedules one job and, as the manual says, schedules it again after a failure. Cancels some. */
function task(Dueq\Client $dueq, int $id): void
{
    $delay = mt_rand(0, 3) === 0 ? 0 : mt_rand(1, 2000) / 1000;
    $size = mt_rand(0, 99) === 0 ? min(mt_rand(0, LARGEST * 2), LARGEST) : 0;
    $task = [
        'id' => $id, 'size' => $size, 'filler' => filler($id, $size), 'plan' => PLANS[mt_rand(0, 99)] ?? 'none',
        'takes' => mt_rand(0, 19) === 0 ? mt_rand(1, 1_000_000) : 0, 'until' => now() + (int) (($delay + 0.3) * 1e6),
    ];
    journal('php', $id);
    insist(function () use ($dueq, $id, $task, $delay): void {
        journal('offer', $id, now() + (int) ($delay * 1e6));
        try {
            $dueq->schedule('task', $task, queue: 'php', key: $id, in: $delay);
            journal('answer', $id, word: "=$id");
        } catch (Dueq\Failure $e) {
            journal('answer', $id, word: $e instanceof Dueq\NotStored ? 'refused' : 'unknown');
            throw $e;
        }
    });
    if (mt_rand(0, 19) === 0) {
        journal('cancel', $id);
        $change = insist(fn (): Dueq\Change => $dueq->cancel('task', $id, queue: 'php'));
        journal('cancelled', $id, word: $change->running ? 'processing' : ($change->found ? 'scheduled' : 'absent'));
    }
}

/** Schedules a job with steps, and sends it a signal that races its timeout. */
function member(Dueq\Client $dueq, int $id): Dueq\Receipt
{
    $receipt = insist(fn (): Dueq\Receipt => $dueq->schedule('member', $id, queue: 'php', key: $id));
    journal('member', $id);
    usleep(mt_rand(0, 300_000));
    journal('signal', $id, word: insist(fn (): string => $dueq->signal('member', $id, 'go ahead', $id, queue: 'php')));
    return $receipt;
}

[, $seed, $script, $seconds] = $argv;
mt_srand((int) $seed * 100 + (int) $script);
$dueq = new Dueq\Client();
$members = [];
$end = microtime(true) + (float) $seconds;
for ($n = (int) $script * 1_000_000; microtime(true) < $end; $n++, usleep(40_000)) {
    task($dueq, FIRST_TASK + $n);
    if ($n % 50 === 0) {
        $members[FIRST_MEMBER + $n] = member($dueq, FIRST_MEMBER + $n);
    }
}
foreach ($members as $id => $receipt) {
    journal('result', $id, number: insist(fn (): Dueq\End => $dueq->result($receipt, 120))->result ?? -1);
}
