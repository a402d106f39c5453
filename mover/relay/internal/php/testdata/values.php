<?php
// Prints a line for each value: its name, serialize() in base64, and the JSON it should become.

enum Suit: string { case Hearts = 'H'; case Spades = 'S'; }
class Base { private $id = 1; private $secret = 's'; protected $state = 'paid'; }
class Order extends Base { private $id = 2; public $items = ['a', 'b']; }
class Packed { public function __serialize(): array { return [7, 'x' => 8]; } }
// Serializable alone is deprecated, which PHP says as it compiles the class.
@eval('class Old implements Serializable {
    public function serialize() { return serialize([1, "}"]); }
    public function unserialize($data) {}
}');

function show(string $name, $value, ?string $json = null): void
{
    echo $name, "\t", base64_encode(serialize($value)), "\t", $json ?? json_encode($value, JSON_THROW_ON_ERROR), "\n";
}

function randomValue(int $depth, array &$objects)
{
    switch (mt_rand(0, $depth < 4 ? 9 : 5)) {
        case 0: return [null, true, false][mt_rand(0, 2)];
        case 1: return mt_rand(PHP_INT_MIN, PHP_INT_MAX);
        case 2: return mt_rand(-999999, 999999) / 7 * 10 ** mt_rand(-30, 30);
        case 3: case 4: return randomText();
        case 5: return $objects ? $objects[mt_rand(0, count($objects) - 1)] : 0;
    }
    $shape = mt_rand(0, 2);
    $entries = [];
    for ($n = mt_rand(0, 5); $n > 0; $n--) {
        $key = $shape === 0 ? count($entries) : (mt_rand(0, 1) ? mt_rand(-1, 3) : 'k' . randomText());
        if (!array_key_exists($key, $entries)) {
            $entries[$key] = randomValue($depth + 1, $objects);
            if ($shape === 0 && mt_rand(0, 4) === 0) {
                $entries[] = &$entries[$key];
            }
        }
    }
    return $shape === 2 ? $objects[] = (object) $entries : $entries;
}

function randomText(): string
{
    $parts = ['a', '"', ';', '\\', 'n', '}', ':', "\n", "\t", "\x01", '订', '😀', 'é', '/', '<', "\u{2028}"];
    for ($text = '', $n = mt_rand(0, 8); $n > 0; $n--) {
        $text .= $parts[mt_rand(0, count($parts) - 1)];
    }
    return $text;
}

show('job', ['class' => 'app\job\CloseOrder', 'args' => ['order_id' => 123456, 'note' => '订单'], 'runtime' => 1767225600]);
show('scalars', [null, true, false, 0, -1, PHP_INT_MAX, PHP_INT_MIN, 9007199254740993]);
show('floats', [0.1, 1.0, -1.5, 1e15, 1e25, 1.5e-9, PHP_FLOAT_MAX, PHP_FLOAT_MIN, 5e-324, 1767225600.123456]);
show('floats without a number', [INF, -INF, NAN], '["INF","-INF","NAN"]');
show('strings', ['', 'app\tasks\notify', 'a";s:1:"b', "\0\r\n\x7f", '007', serialize([1])]);
show('lists and maps', [[], [1 => 'a'], [1 => 'a', 0 => 'b'], [0 => 'a', 2 => 'b'], ['z' => 1, 'a' => 2, '' => 3], [-1 => 0]]);
show('objects', [new stdClass(), (object) ['a', 'b']]);
show('visibility', new Order(), '{"Base::id":1,"secret":"s","state":"paid","id":2,"items":["a","b"]}');
show('__serialize', new Packed(), '{"0":7,"x":8}');
show('date', new DateTimeImmutable('2027-05-02 20:55:20 UTC'));
show('enums', [Suit::Hearts, Suit::Spades, Suit::Hearts], '["Suit::Hearts","Suit::Spades","Suit::Hearts"]');
$first = (object) ['n' => 1];
$second = (object) ['n' => 2];
$shared = [$first, $first, 'text'];
$shared[] = &$shared[2];
show('references', [$shared, $second, $second]);
show('Serializable', [$first, new Old(), $first], json_encode([$first, serialize([1, '}']), $first]));

mt_srand(1);
for ($i = 0; $i < 500; $i++) {
    $objects = [];
    show("random $i", [randomValue(0, $objects), randomValue(0, $objects), randomValue(0, $objects)]);
}
