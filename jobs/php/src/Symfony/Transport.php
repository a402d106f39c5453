<?php

declare(strict_types=1);

namespace Dueq\Symfony;

use Dueq\Internal\Channel;
use Dueq\Internal\Wire;
use Dueq\Scheduler;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Exception\LogicException;
use Symfony\Component\Messenger\Exception\MessageDecodingFailedException;
use Symfony\Component\Messenger\Exception\TransportException;
use Symfony\Component\Messenger\Stamp\DelayStamp;
use Symfony\Component\Messenger\Stamp\ErrorDetailsStamp;
use Symfony\Component\Messenger\Stamp\HandledStamp;
use Symfony\Component\Messenger\Stamp\RedeliveryStamp;
use Symfony\Component\Messenger\Stamp\TransportMessageIdStamp;
use Symfony\Component\Messenger\Transport\Serialization\SerializerInterface;
use Symfony\Component\Messenger\Transport\TransportInterface;

/**
 * Messenger's transport on one queue. A job's kind is its message's class.
 *
 * Messenger retries a message by sending it anew and then rejecting it. Here those two calls become one failed
 * attempt of the same job, which so keeps its key, its place in its group and its history.
 */
final class Transport implements TransportInterface
{
    /** Messenger decides when to give up. */
    private const MOST_ATTEMPTS = 65535;

    private ?DeliveryStamp $held = null;
    private ?Envelope $retry = null;

    public function __construct(
        private Scheduler $scheduler,
        private string $queue,
        private SerializerInterface $serializer,
    ) {
    }

    public function send(Envelope $envelope): Envelope
    {
        if ($this->held !== null && $envelope->last(DeliveryStamp::class) === $this->held) {
            return $this->retry = $envelope;
        }
        $kind = $envelope->getMessage()::class;
        $options = $envelope->last(DueqStamp::class)?->options ?? [];
        $options += ['queue' => $this->queue, 'maxAttempts' => self::MOST_ATTEMPTS];
        $options += isset($options['at']) ? [] : ['in' => self::delayOf($envelope)];
        // A handler that sends its own next message would send a duplicate of itself.
        $key = (string) ($options['key'] ?? '');
        if (!isset($options['debounce']) && Channel::isRunning($options['queue'], $kind, $key)) {
            $options['replace'] = true;
        }
        try {
            $receipt = $this->scheduler->schedule($kind, $this->serializer->encode($envelope), ...$options);
        } catch (\Dueq\Failure $e) {
            throw new TransportException($e->getMessage(), 0, $e);
        }
        return $envelope->with(new TransportMessageIdStamp($receipt->key));
    }

    /**
     * Waits a second for a job, which is as long as the worker would otherwise sleep.
     *
     * @return list<Envelope>
     */
    public function get(): iterable
    {
        if ($this->held !== null) {
            throw new LogicException('dueq gives a process one message at a time, so no batch handler can be used');
        }
        $channel = Channel::open();
        while ($channel->poll()) {
            $job = $channel->next() ?? exit(0);
            try {
                $envelope = $this->serializer->decode((array) Wire::decode(Wire::payloadOf($job)));
            } catch (MessageDecodingFailedException $e) { // as in a rolling deploy: a newer worker may know it
                $channel->answer(['outcome' => 'put_off', 'error' => $e->getMessage()]);
                continue;
            }
            $retries = RedeliveryStamp::getRetryCountFromEnvelope($envelope) + $job['attempt'] - 1;
            $envelope = $retries > 0 ? $envelope->with(new RedeliveryStamp($retries)) : $envelope;
            return [$envelope->with($this->held = new DeliveryStamp(), new TransportMessageIdStamp($job['key']))];
        }
        return [];
    }

    public function ack(Envelope $envelope): void
    {
        $this->answer(['outcome' => 'done']);
    }

    public function reject(Envelope $envelope): void
    {
        $details = $envelope->last(ErrorDetailsStamp::class);
        $error = $details ? "{$details->getExceptionClass()}: {$details->getExceptionMessage()}" : 'it was rejected';
        if ($this->retry === null) {
            $this->answer(['outcome' => 'dead', 'error' => $error, 'last' => true]);
            return;
        }
        if ($this->retry->last(HandledStamp::class)) {
            // Some of its handlers have succeeded, and must not run again. A checkpoint resets the job's attempts,
            // so the envelope takes over their count. This attempt is counted by the answer.
            $before = new RedeliveryStamp(RedeliveryStamp::getRetryCountFromEnvelope($this->retry) - 1);
            $encoded = $this->serializer->encode($this->retry->withoutAll(RedeliveryStamp::class)->with($before));
            Channel::open()->call(['call' => 'checkpoint', 'payload' => Wire::encode($encoded)]);
        }
        // The process may be damaged, as by a connection that has been closed, so a new one follows.
        $this->answer(['outcome' => 'retry', 'error' => $error, 'in' => self::delayOf($this->retry), 'last' => true]);
    }

    /** @param array<string, mixed> $answer */
    private function answer(array $answer): void
    {
        Channel::open()->answer($answer);
        $this->held = $this->retry = null;
    }

    /** Returns seconds. */
    private static function delayOf(Envelope $envelope): float
    {
        return max($envelope->last(DelayStamp::class)?->getDelay() ?? 0, 0) / 1000;
    }
}
