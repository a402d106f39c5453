<?php

declare(strict_types=1);

require 'vendor/autoload.php';

require 'Illuminate/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';

// Lists the package's properties, parameters and results that have no type.
$files = glob('vendor/dueq/dueq/src/{,*/}*.php', GLOB_BRACE) ?: throw new LogicException('no source');
foreach ($files as $file) {
    $class = new ReflectionClass('Dueq\\' . strtr(substr($file, strlen('vendor/dueq/dueq/src/'), -4), '/', '\\'));
    $isOwn = fn ($member) => $member->class === $class->name;
    foreach (array_filter($class->getProperties(), $isOwn) as $property) {
        $property->hasType() or $missing[] = "$class->name::$property->name";
    }
    foreach (array_filter($class->getMethods(), $isOwn) as $method) {
        $untyped = array_filter($method->getParameters(), fn ($parameter) => !$parameter->hasType());
        if ($untyped || !$method->hasReturnType() && !$method->isConstructor()) {
            $missing[] = "$class->name::$method->name()";
        }
    }
}
echo implode(' ', $missing ?? ['none']);
