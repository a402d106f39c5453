<?php

declare(strict_types=1);

namespace App;

use Dueq\Symfony\DueqStamp;
use Symfony\Bundle\FrameworkBundle;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\Messenger\Exception\UnrecoverableMessageHandlingException;
use Symfony\Component\Messenger\Stamp\DelayStamp;

require 'vendor/autoload.php';
require 'Symfony/Bundle/FrameworkBundle/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/Yaml/autoload.php';

class CloseOrder
{
    public function __construct(public $name, public $then)
    {
    }
}

class Mailer
{
    public function __invoke(CloseOrder $order)
    {
        file_put_contents('log', "$order->name mail\n", FILE_APPEND);
    }
}

class Closer
{
    public function __invoke(CloseOrder $order)
    {
        file_put_contents('log', "$order->name close\n", FILE_APPEND);
        match ($order->then) {
            'throw' => throw new \RuntimeException('银行 is away'),
            'once' => @mkdir($order->name) && throw new \RuntimeException('not yet'),
            'fail' => throw new UnrecoverableMessageHandlingException('no such order'),
            'done' => null,
        };
    }
}

class Kernel extends \Symfony\Component\HttpKernel\Kernel
{
    use FrameworkBundle\Kernel\MicroKernelTrait;

    public function registerBundles(): iterable
    {
        return [new FrameworkBundle\FrameworkBundle()];
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->import('services.yaml');
    }
}

$kernel = new Kernel('prod', false);
if ($argv[1] !== 'send') {
    exit((new FrameworkBundle\Console\Application($kernel))->run());
}
[, , $transport, $name, $then, $delay] = $argv;
$kernel->boot();
$envelope = new \Symfony\Component\Messenger\Envelope(
    new CloseOrder($name, $then),
    [new DueqStamp(key: $name, group: 'customer-7'), new DelayStamp((int) $delay)],
);
if ($transport === 'bus') {
    $kernel->getContainer()->get('bus')->dispatch($envelope);
} else {
    $pdo = $kernel->getContainer()->get('pdo');
    $pdo->beginTransaction();
    $kernel->getContainer()->get('outbox')->createTransport('dueq://orders', [], $kernel->getContainer()->get('codec'))
        ->send($envelope);
    $transport === 'commit' ? $pdo->commit() : $pdo->rollBack();
}
