<?php
// Runs one job of an existing PHP class:  dueq worker --exec 'exec php run-job.php'
// Copy it into your application, list your classes, and load them as you do elsewhere.

// The class's name comes from Redis, so only these are ever loaded.
$allowed = [
    'app\job\CloseOrder',
];

function finish(int $code, string $error = '')
{
    $GLOBALS['finished'] = true;
    fwrite(STDERR, $error);
    exit($code);
}

// die() exits with 0, which would make the job done. Being the first shutdown
// function, this one cannot be skipped; when it exits, the later ones are.
register_shutdown_function(function () {
    if (empty($GLOBALS['finished'])) {
        finish(1, 'the job ended by die(), exit() or a fatal error. ' . (error_get_last()['message'] ?? '') . "\n");
    }
});

// Exit 65 makes the job dead, and any other failure retries it.
$class = ltrim((string) getenv('DUEQ_JOB_KIND'), '\\');
if (!in_array($class, $allowed, true)) {
    finish(65, "$class is not on the list in run-job.php\n");
}
$args = json_decode(stream_get_contents(STDIN), true);
if (json_last_error() !== JSON_ERROR_NONE) {
    finish(65, 'the payload is not JSON: ' . json_last_error_msg() . "\n");
}

try {
    require __DIR__ . '/vendor/autoload.php';
    $job = new $class();
    $job->setPayload($args);
    $result = $job->preform();
} catch (Throwable $e) {
    finish(1, get_class($e) . ": {$e->getMessage()} in {$e->getFile()}:{$e->getLine()}\n");
}
if ($result !== true) {
    finish(1, "$class::preform() did not return true\n");
}
finish(0);
