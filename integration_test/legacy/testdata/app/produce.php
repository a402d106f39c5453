<?php
// php produce.php SYSTEM STEP...: changes a system's set as its application would.
// A step is add:FIRST:END:SECONDS or remove:FIRST:END, for the entries from FIRST to
// before END, or "pause", or serializer:NAME or compression:NAME for the steps after it, or "mistakes".
// Prints the payload that each added entry's job should have.

[, $system] = $argv;
$url = parse_url(getenv('OLD_REDIS'));
$redis = new Redis();
$redis->connect($url['host'], $url['port']);
$redis->auth($url['pass']);
$redis->select((int) substr($url['path'], 1));

// Returns the set, the member, the payload, and how long after its score the entry is due.
function entry(string $system, int $n): array
{
    switch ($system) {
        case '1':
            $args = ['order_id' => 123456 + $n, 'note' => '订单'];
            $member = serialize(['class' => 'app\job\CloseOrder', 'args' => $args, 'runtime' => 1767225600]);
            return ['delay_queue:close_order', $member, json_encode($args, JSON_UNESCAPED_UNICODE), 0];
        case '2':
            $data = ['order_id' => "ORD/订单/$n", 'action' => 'cancel'];
            $member = json_encode(['id' => "job_676bc5a01c2d34.$n", 'data' => $data, 'created_at' => 1767225300]);
            return ['delay:order_timeout', $member, $member, 0];
        case '3':
            return ['order:delay_queue', 'O' . (20190101 + $n), 'O' . (20190101 + $n), 24 * 3600];
        case '4':
            return ['tasks', "send email $n", "send email $n", 0];
        case '5':
            return ['test_zset', 'SN20261225093000' . (417 + $n), 'SN20261225093000' . (417 + $n), 3600];
    }
}

$now = time();
foreach (array_slice($argv, 2) as $step) {
    if ($step === 'pause') {
        usleep(300000); // for a relay to look at the set a few times
        continue;
    }
    if ($step === 'mistakes') {
        $set = entry($system, 0)[0];
        @$redis->zAdd($set, 1, ['not' => 'encoded']);
        $redis->zAdd($set, 2, json_encode("\xff"));
        $redis->zAdd($set, 3, serialize(['class' => 'app\job\CloseOrder', 'args' => "\xb6\xa9"]));
        $redis->zAdd($set, 4, serialize(['class' => 'app\job\Unlisted', 'args' => null]));
        continue;
    }
    [$verb, $first, $end, $seconds] = explode(':', "$step:0:0");
    if ($verb === 'serializer') {
        $redis->setOption(Redis::OPT_SERIALIZER, constant("Redis::SERIALIZER_$first"));
        continue;
    }
    if ($verb === 'compression') {
        $redis->setOption(Redis::OPT_COMPRESSION, constant("Redis::COMPRESSION_$first"));
        continue;
    }
    for ($n = (int) $first; $n < $end; $n++) {
        [$set, $member, $payload, $offset] = entry($system, $n);
        if ($verb === 'remove') {
            $redis->zRem($set, $member) === 1 or throw new Exception("$member has left the set");
        } else {
            $redis->zAdd($set, $now + $seconds - $offset, $member) !== false or throw new Exception($redis->getLastError());
            echo $payload, "\n";
        }
    }
}
