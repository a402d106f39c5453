<?php

declare(strict_types=1);

require 'vendor/autoload.php';

$dueq = new Dueq\Client();
for ($i = 0; $i < 3; $i++) {
    try {
        echo $dueq->schedule('k', 1, queue: 'repeats', key: 1042)->status, ' ';
    } catch (Dueq\OutcomeUnknown) {
        echo 'unknown ';
        file_get_contents(getenv('DUEQ_URL') . '/heal');
    }
    echo $dueq->get('k', 1042, 'repeats') === null ? 'absent ' : 'waits ';
}
