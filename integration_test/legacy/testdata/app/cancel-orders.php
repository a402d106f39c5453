<?php
require __DIR__ . '/classes.php';
$numbers = array_map(fn ($line) => json_decode($line)->payload, file('php://stdin'));
count($numbers) <= 10 or exit(65);
app\job\record(...$numbers);
