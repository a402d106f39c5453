<?php

declare(strict_types=1);

require 'vendor/autoload.php';

$dueq = new Dueq\Client();
foreach ([['snooze', 0, 60], ['dead', 0, 60], ['later', 600, 0.1]] as [$then, $in, $timeout]) {
    $end = $dueq->result($dueq->schedule('outcome', ['then' => $then], 'orders', $then, $in), $timeout);
    echo $end->outcome, ' ', $end->result['then'] ?? $end->error ?? '-', "\n";
}
