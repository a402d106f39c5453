<?php

declare(strict_types=1);

namespace Dueq\Internal;

/** Values as the API, the outbox and the worker's protocol have them. */
final class Wire
{
    public const JSON = JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_UNESCAPED_UNICODE
        | JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_LINE_TERMINATORS;

    /** @throws \JsonException */
    public static function encode(mixed $value): string
    {
        return json_encode($value, self::JSON);
    }

    /** Returns a payload's value: null if it is empty, and its text if it is not JSON. */
    public static function decode(string $payload): mixed
    {
        try {
            return json_decode($payload, true, 10000, JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
        } catch (\JsonException) {
            return $payload === '' ? null : $payload;
        }
    }

    /** @param array<string, mixed> $fields */
    public static function payloadOf(array $fields): string
    {
        return $fields['payload'] ?? base64_decode($fields['payload_base64'] ?? '');
    }

    /**
     * Returns the field for a number of seconds from now, or for a time.
     *
     * @return array{in?: int|float|string, at?: string}
     */
    public static function when(int|float|string|\DateTimeInterface $when): array
    {
        return $when instanceof \DateTimeInterface ? ['at' => self::time($when)] : ['in' => $when];
    }

    public static function time(?\DateTimeInterface $time): ?string
    {
        return $time?->format('Y-m-d\TH:i:s.uP');
    }

    /** Returns a variable, wherever a framework has put it, or null if it is empty. */
    public static function variable(string $name): ?string
    {
        return ($_SERVER[$name] ?? $_ENV[$name] ?? getenv($name)) ?: null;
    }
}
