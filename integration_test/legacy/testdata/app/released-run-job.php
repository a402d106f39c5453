<?php
// Runs the jobs of existing PHP classes:  dueq worker --exec 'exec php run-job.php' --resident
// Without --resident it runs one job and exits.
// Copy it into your application, list your classes, and load them as you do elsewhere.

// The class's name comes from Redis, so only these are ever loaded.
const ALLOWED = [
    'app\job\CloseOrder',
];

// Returns the job's outcome, and its error.
function run(string $kind, string $payload): array
{
    $class = ltrim($kind, '\\');
    if (!in_array($class, ALLOWED, true)) {
        return ['dead', "$class is not on the list in run-job.php"];
    }
    $args = json_decode($payload, true);
    if (json_last_error() !== JSON_ERROR_NONE) {
        return ['dead', 'the payload is not JSON: ' . json_last_error_msg()];
    }
    try {
        $job = new $class();
        $job->setPayload($args);
        return $job->preform() === true ? ['done', ''] : ['retry', "$class::preform() did not return true"];
    } catch (Throwable $e) {
        return ['retry', get_class($e) . ": {$e->getMessage()} in {$e->getFile()}:{$e->getLine()}"];
    }
}

function finish(int $code, string $error = '')
{
    $GLOBALS['finished'] = true;
    fwrite(STDERR, $error);
    exit($code);
}

// die() exits with 0, which would make a single job done. Being the first shutdown
// function, this one cannot be skipped; when it exits, the later ones are.
register_shutdown_function(function () {
    if (empty($GLOBALS['finished'])) {
        finish(1, 'the job ended by die(), exit() or a fatal error. ' . (error_get_last()['message'] ?? '') . "\n");
    }
});

require __DIR__ . '/vendor/autoload.php';

if (getenv('DUEQ_JOB_KIND') !== false) {
    [$outcome, $error] = run(getenv('DUEQ_JOB_KIND'), stream_get_contents(STDIN));
    finish(['done' => 0, 'retry' => 1, 'dead' => 65][$outcome], $error);
}

$answers = fopen('php://fd/3', 'w');
while (($line = fgets(STDIN)) !== false) {
    $job = json_decode($line);
    [$outcome, $error] = run($job->kind, $job->payload ?? base64_decode($job->payload_base64));
    $answer = ['key' => $job->key, 'outcome' => $outcome, 'error' => substr($error, 0, 2000)];
    fwrite($answers, json_encode($answer, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
}
finish(0);
