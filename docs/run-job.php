<?php

// Runs the jobs of existing PHP classes:  dueq worker --exec 'exec php run-job.php' --resident

declare(strict_types=1);

require __DIR__ . '/vendor/autoload.php';

$worker = new Dueq\Worker();
// A job's kind comes from Redis, so only the classes listed here are ever loaded.
foreach (['app\job\CloseOrder'] as $class) {
    $run = function (Dueq\Job $job) use ($class): void {
        $old = new $class();
        $old->setPayload($job->args);
        $old->preform() === true or $job->retry("$class::preform() did not return true");
    };
    $worker->handle($class, $run);
    $worker->handle("\\$class", $run);
}
$worker->run();
