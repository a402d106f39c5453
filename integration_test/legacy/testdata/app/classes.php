<?php
// The application's classes.

namespace app\job;

function record(string ...$payloads): void
{
    file_put_contents(__DIR__ . '/handled', implode("\n", $payloads) . "\n", FILE_APPEND | LOCK_EX);
}

class CloseOrder
{
    private $args;

    public function setPayload($args): void
    {
        $this->args = $args;
    }

    public function preform()
    {
        record(json_encode($this->args, JSON_UNESCAPED_UNICODE));
        switch ($this->args['then'] ?? '') {
            case 'false': return false;
            case 'one': return 1;
            case 'throw': throw new \RuntimeException('the database is away');
            case 'die': die('no such order');
            case 'exit 65': exit(65);
            case 'fatal':
                // Frameworks do this to show an error page.
                register_shutdown_function(fn () => exit(0));
                ini_set('memory_limit', '8M');
                return str_repeat('x', 1 << 30);
        }
        return true;
    }
}

class Unlisted extends CloseOrder
{
}
