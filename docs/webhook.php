<?php

// Receives the jobs of:  dueq worker --webhook https://shop.example/webhook.php

declare(strict_types=1);

$payload = file_get_contents('php://input');
$id = $_SERVER['HTTP_WEBHOOK_ID'] ?? '';
$time = $_SERVER['HTTP_WEBHOOK_TIMESTAMP'] ?? '';
$key = base64_decode(substr((string) getenv('DUEQ_WEBHOOK_SECRET'), strlen('whsec_')));
$expected = 'v1,' . base64_encode(hash_hmac('sha256', "$id.$time.$payload", $key, true));
$signatures = explode(' ', $_SERVER['HTTP_WEBHOOK_SIGNATURE'] ?? '');
$isSigned = array_filter($signatures, fn (string $given): bool => hash_equals($expected, $given));
if ($key === '' || !$isSigned || abs(time() - (int) $time) > 300) {
    http_response_code(401);
    exit;
}

http_response_code(500); // so that the job is retried if this script ends early
error_log("job $id has " . strlen($payload) . ' bytes'); // do the work here, once for each $id
http_response_code(204);
