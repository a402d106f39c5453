<?php

declare(strict_types=1);

namespace Dueq\Internal;

/** This process's end of the resident protocol: jobs and replies come on stdin, and answers go to descriptor 3. */
final class Channel
{
    private static ?self $open = null;

    /** @var ?array<string, mixed> the job that has been read and not yet answered */
    private ?array $held = null;
    /** @var resource */
    private mixed $input;
    /** @var resource */
    private mixed $answers;

    private function __construct()
    {
        if (getenv('DUEQ_RESIDENT') !== '1') {
            throw new \LogicException('this is a resident handler, which gets its jobs from dueq: name it as a '
                . "queue's exec with `resident: true`, or run `dueq worker --resident --exec 'php ...'`");
        }
        $this->input = fopen('php://stdin', 'r');
        $this->answers = fopen('php://fd/3', 'w');
        stream_set_timeout($this->input, -1);
        $this->tell(['ready' => true]);
    }

    public static function open(): self
    {
        return self::$open ??= new self();
    }

    /** Returns whether this process is running a job. */
    public static function isRunning(string $queue, string $kind, string $key): bool
    {
        $job = self::$open?->held;
        return $job !== null && [$job['queue'], $job['kind'], $job['key']] === [$queue, $kind, $key];
    }

    /** Waits up to a second, and returns whether next() would return at once. A signal ends the wait too. */
    public function poll(): bool
    {
        [$read, $none] = [[$this->input], null];
        return (bool) @stream_select($read, $none, $none, 1);
    }

    /**
     * Waits for the next job. Returns null when the process is to exit.
     *
     * @return ?array<string, mixed>
     */
    public function next(): ?array
    {
        return $this->held = $this->read();
    }

    /**
     * Gives the outcome of the job, unless that has been done.
     *
     * @param array<string, mixed> $answer
     * @throws \JsonException
     */
    public function answer(array $answer): void
    {
        if ($this->held === null) {
            return;
        }
        if (isset($answer['error'])) { // it may hold any bytes
            $start = substr($answer['error'], 0, 2000);
            $answer['error'] = json_decode(json_encode($start, JSON_INVALID_UTF8_SUBSTITUTE));
        }
        $this->tell($answer);
        $this->held = null;
    }

    /**
     * @param array<string, mixed> $call
     * @return array<string, mixed> the reply
     */
    public function call(array $call): array
    {
        $this->tell($call);
        return $this->read() ?? exit(1); // the worker has given the job up
    }

    /** @param array<string, mixed> $line */
    public function tell(array $line): void
    {
        fwrite($this->answers, json_encode($line, Wire::JSON) . "\n");
    }

    /** Describes an error: its cause on the first line, and then its stack. */
    public static function describe(\Throwable $e): string
    {
        return $e::class . ": {$e->getMessage()} in {$e->getFile()}:{$e->getLine()}\n{$e->getTraceAsString()}";
    }

    /** @return ?array<string, mixed> */
    private function read(): ?array
    {
        do {
            $line = @fgets($this->input);
        } while ($line === false && !feof($this->input)); // a signal has ended the wait
        return $line === false ? null : json_decode($line, true, 8, JSON_THROW_ON_ERROR);
    }
}
