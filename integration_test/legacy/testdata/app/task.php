<?php
require __DIR__ . '/classes.php';
app\job\record(stream_get_contents(STDIN));
