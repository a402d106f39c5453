<?php

declare(strict_types=1);

namespace Dueq;

use Dueq\Internal\Channel;

/** Runs handlers, in a process that dueq has started as a resident command. */
final class Worker
{
    /** @var array<string, callable(Job): mixed> */
    private array $handlers = [];

    /**
     * Registers the handler of a kind. What it returns is the job's result, and what it throws fails the attempt.
     *
     * @param callable(Job): mixed $handler
     */
    public function handle(string $kind, callable $handler): void
    {
        if (isset($this->handlers[$kind])) {
            throw new \LogicException("the kind $kind has two handlers");
        }
        $this->handlers[$kind] = $handler;
    }

    /** Runs jobs until dueq has no more for this process. */
    public function run(): void
    {
        $channel = Channel::open();
        while (($line = $channel->next()) !== null) {
            $handler = $this->handlers[$line['kind']] ?? null;
            $answer = $handler === null
                ? ['outcome' => 'put_off', 'error' => "no handler for the kind {$line['kind']}"]
                : (new Job($channel, $line))->run($handler);
            try {
                $channel->answer($answer);
            } catch (\Throwable $e) { // another attempt would only do the work again
                $error = "the work is done, but its result cannot be written: {$e->getMessage()}";
                $channel->answer(['outcome' => 'dead', 'error' => $error]);
            }
        }
    }
}
