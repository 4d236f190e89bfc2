<?php
// Parks in many kinds of frames, one within the other, and prints the stack as PHP tells it. Then it
// waits if it is given "wait", and else aborts. A number says how many times to run it all beforehand,
// for the JIT to compile. With "fiber", the inner half runs in one.

namespace Données;

function report(array $calls): void {
    $frames = [];
    foreach ($calls as $i => $call) {
        $caller = $calls[$i + 1] ?? ['function' => 'require'];
        $name = match ($caller['function']) {
            'require' => '<top-level>',
            'eval' => "<eval'd code>",
            default => (isset($caller['class']) ? strtok($caller['class'], "\0") . '::' : '') . $caller['function'],
        };
        $frames[] = "$name " . ($call['file'] ?? '') . ':' . ($call['line'] ?? 0);
    }
    echo "stack\t", implode("\t", array_reverse($frames)), "\n";
}

function trace(): void {
    report(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS));
}

function park(): int {
    global $argv, $laps;
    if ($laps-- > 0)
        return 1;
    trace(); if (in_array('wait', $argv)) { echo "ready\n"; sleep(9999); } else { posix_kill(getmypid(), 6); }
    return 0;
}

function recurse(int $depth): int {
    if ($depth == 0)
        return park();
    return 1 + recurse($depth - 1);
}

class Größe {
    function __construct() {
        $this->missing;
    }

    function __get($name) {
        return self::函数();
    }

    static function __callStatic($name, $arguments) {
        $numbers = [2, 1];
        usort($numbers, function ($a, $b) {
            return recurse(500);
        });
    }
}

function innermost() {
    yield new Größe;
}

function delegating(int $depth) {
    yield from $depth ? delegating($depth - 1) : innermost();
}

function outermost() {
    yield from delegating(2);
}

function throwing(): void {
    $doomed = new class {
        function __destruct() {
            foreach (outermost() as $each);
        }
    };
    throw new \Exception;
}

// Its variable outlives its frame.
function returning(): void {
    $doomed = new class {
        function __destruct() {
            try {
                eval("\ntry { " . __NAMESPACE__ . '\throwing(); } finally {}');
            } catch (\Exception) {
            }
        }
    };
}

function start(): void {
    array_map(fn () => array_map(fn () => returning(), [1]), [1]);
}

$laps = (int)implode(preg_grep('/^\d+$/', $argv));
while (true)
    in_array('fiber', $argv) ? (new \Fiber(start(...)))->start() : start();
