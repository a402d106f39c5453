<?php

declare(strict_types=1);

namespace Dueq\Symfony;

use Dueq\Client;
use Dueq\Scheduler;
use Symfony\Component\Messenger\Transport\Serialization\SerializerInterface;
use Symfony\Component\Messenger\Transport\TransportFactoryInterface;
use Symfony\Component\Messenger\Transport\TransportInterface;

/** Makes the transport for a DSN such as dueq://orders, which names the queue. */
final class TransportFactory implements TransportFactoryInterface
{
    private const SCHEME = 'dueq://';

    /** The default is a Client for DUEQ_URL and DUEQ_TOKEN. Give an Outbox to send in the database's transactions. */
    public function __construct(private ?Scheduler $scheduler = null)
    {
    }

    /** @param array<string, mixed> $options */
    public function createTransport(string $dsn, array $options, SerializerInterface $serializer): TransportInterface
    {
        $queue = rawurldecode(substr($dsn, strlen(self::SCHEME))) ?: 'default';
        return new Transport($this->scheduler ?? new Client(), $queue, $serializer);
    }

    /** @param array<string, mixed> $options */
    public function supports(string $dsn, array $options): bool
    {
        return str_starts_with($dsn, self::SCHEME);
    }
}
