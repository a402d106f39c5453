<?php

declare(strict_types=1);

namespace Dueq;

/**
 * Writes changes as rows of the outbox, so that they take effect exactly if the connection's transaction commits.
 * After an error of the database, roll the transaction back.
 */
final class Outbox extends Scheduler
{
    public function __construct(private \PDO $connection, private string $table = 'dueq_outbox')
    {
        if (!preg_match('/^\w+(\.\w+)?$/D', $table)) {
            throw new Invalid("the outbox's table is NAME or SCHEMA.NAME, in letters, digits and underscores");
        }
    }

    protected function change(string $op, array $job): array
    {
        // The row is ASCII, so that the connection's character set does not matter.
        $row = [$op, json_encode($job, JSON_THROW_ON_ERROR)];
        $insert = $this->connection->prepare("INSERT INTO $this->table (op, job) VALUES (?, ?)");
        if (!$insert || !$insert->execute($row)) { // a connection can be told not to throw
            throw new NotStored("cannot insert into $this->table: " . ($insert ?: $this->connection)->errorInfo()[2]);
        }
        return ['status' => 'deferred'];
    }
}
