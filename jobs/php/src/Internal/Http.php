<?php

declare(strict_types=1);

namespace Dueq\Internal;

use Dueq\Failure;
use Dueq\Invalid;
use Dueq\NotStored;
use Dueq\OutcomeUnknown;
use Dueq\QueueFull;

/**
 * Calls the HTTP API, and repeats a call that fails for a passing reason.
 *
 * It opens its own socket, because only so can it tell a request that was never sent from one whose reply was lost.
 */
final class Http
{
    /** For how many seconds a call is repeated. */
    private const PATIENCE = 5;
    /** How long a reply may take. The server itself waits 5 seconds for Redis. */
    private const REPLY_TIME = 10;

    private string $socket;
    private string $prefix;
    private string $headers;

    public function __construct(?string $url, #[\SensitiveParameter] ?string $token)
    {
        $parts = parse_url($url ?: Wire::variable('DUEQ_URL') ?? '');
        $isTls = ($parts['scheme'] ?? '') === 'https';
        if (!isset($parts['host']) || isset($parts['user']) || !$isTls && ($parts['scheme'] ?? '') !== 'http') {
            throw new Invalid("give dueq's URL, or set DUEQ_URL, to one like http://127.0.0.1:8080");
        }
        $token = trim($token ?: Wire::variable('DUEQ_TOKEN') ?? '');
        if (preg_match('/[\x00-\x1f]/', $token)) {
            throw new Invalid('the token has a line break or a control character');
        }
        $this->socket = ($isTls ? 'tls://' : 'tcp://') . $parts['host'] . ':' . ($parts['port'] ?? ($isTls ? 443 : 80));
        $this->prefix = rtrim($parts['path'] ?? '', '/');
        $this->headers = 'Host: ' . $parts['host'] . (isset($parts['port']) ? ":{$parts['port']}" : '') . "\r\n"
            . ($token === '' ? '' : "Authorization: Bearer $token\r\n")
            . "Content-Type: application/json\r\nConnection: close\r\n";
    }

    /**
     * Returns the reply. That is a problem, with its "code", only if the job was not found or is in conflict.
     *
     * @param ?array<string, mixed> $body
     * @param int|float $wait how much longer than usual the reply may take
     * @param ?string $name the call's Idempotency-Key; a random one by default
     * @return array<string, mixed>
     */
    public function call(
        string $method,
        string $path,
        ?array $body = null,
        int|float $wait = 0,
        ?string $name = null,
    ): array {
        $text = $body ? Wire::encode($body) : '';
        // Every attempt has the same key, so that the server acts once.
        $request = "$method $this->prefix$path HTTP/1.1\r\n{$this->headers}Content-Length: " . strlen($text) . "\r\n"
            . 'Idempotency-Key: ' . ($name ?? bin2hex(random_bytes(16))) . "\r\n\r\n$text";
        $deadline = microtime(true) + self::PATIENCE;
        $inDoubt = false;
        for ($attempt = 1;; $attempt++) {
            $reply = $this->attempt($request, self::REPLY_TIME + (int) $wait);
            $code = $reply['code'] ?? null;
            if ($code === null || $code === 'not_found' || $code === 'conflict') {
                return $reply;
            }
            $isUnknown = $code === 'outcome_unknown' || $code === 'incomplete';
            $inDoubt = $inDoubt || $isUnknown;
            $mayPass = $isUnknown || $code === 'not_stored' || $code === 'unavailable';
            if (!$mayPass || microtime(true) > $deadline && !($isUnknown && $attempt === 1)) {
                throw match (true) {
                    $method === 'GET' && $mayPass => new Failure($reply['detail']),
                    $inDoubt => new OutcomeUnknown($reply['detail']),
                    $mayPass => new NotStored($reply['detail']),
                    $code === 'queue_full' => new QueueFull($reply['detail']),
                    $code === 'unauthorized' => new Invalid(
                        'the token is missing or wrong: set DUEQ_TOKEN, or give it to new Dueq\\Client($url, $token)'
                    ),
                    default => new Invalid($reply['detail']),
                };
            }
            usleep(min(25_000 << min($attempt, 5), 500_000));
        }
    }

    /**
     * Returns the reply, or a problem such as the server would have sent.
     *
     * @return array<string, mixed>
     */
    private function attempt(string $request, int $timeout): array
    {
        $socket = @stream_socket_client($this->socket, $number, $why, self::PATIENCE);
        if ($socket === false) {
            return ['code' => 'not_stored', 'detail' => "cannot reach dueq at $this->socket: " . ($why ?: 'TLS fails')];
        }
        stream_set_timeout($socket, $timeout);
        @fwrite($socket, $request); // a server that refuses a large body answers before it has read all
        $head = (string) @stream_get_line($socket, 65536, "\r\n\r\n");
        if (stripos($head, "\r\ntransfer-encoding: chunked") !== false) {
            stream_filter_append($socket, 'dechunk', STREAM_FILTER_READ);
        }
        $reply = $head === '' ? null : json_decode((string) @stream_get_contents($socket), true);
        fclose($socket);

        $status = (int) substr($head, strlen('HTTP/1.1 '), 3);
        if (is_array($reply) && ($status < 300 || isset($reply['code'], $reply['detail']))) {
            return $reply;
        }
        return match (true) {
            $status >= 300 && $status < 500 => ['code' => 'invalid', 'detail' => "$this->socket answers $status, and "
                . "not as dueq does: check the URL, and any proxy's limit on a body"],
            $status >= 500 => ['code' => 'outcome_unknown', 'detail' => "a proxy at $this->socket answers $status"],
            default => ['code' => 'outcome_unknown', 'detail' => "no reply of dueq's came from $this->socket"],
        };
    }
}
