<?php
// Makes only the shortest calls, of every kind, for some seconds. Each function is on one line, and is
// named after its only caller. check-calls.py holds a profile to that.
function main_plain_one($n) { return $n + 1; }
function main_plain_two($n) { return strlen("$n"); }
function main_plain($n) { return main_plain_one($n) + main_plain_two($n); }
function main_mapped_each($n) { return $n * 2; }
function main_mapped($n) { return array_map('main_mapped_each', [$n, $n]); }
function main_looped_outer_inner($n) { yield $n; yield 1; }
function main_looped_outer($n) { yield from main_looped_outer_inner($n); }
function main_looped($n) { foreach (main_looped_outer($n) as $each); }
function main_caught_out($n) { throw $GLOBALS['exception']; }
function main_caught($n) { try { main_caught_out($n); } catch (Exception) {} }
function main_matched($n) { return preg_match('/(\d)+?5$/', "1234567890$n"); }
function main($n) { main_plain($n); main_mapped($n); main_looped($n); main_caught($n); main_matched($n); }

$exception = new Exception;
for ($n = 0; $n % 2000 || ($used = getrusage())['ru_utime.tv_sec'] + $used['ru_utime.tv_usec'] / 1e6 < $argv[1]; $n++)
    main($n);
