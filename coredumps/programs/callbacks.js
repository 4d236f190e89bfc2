// Aborts in a callback of a builtin, below a callback from C++, after printing V8's own trace. Run
// with --always-sparkplug, each function is compiled to anonymous memory.

Error.stackTraceLimit = Infinity;
JSON.stringify({
    toJSON: () => [0].forEach(() => {
        require('fs').writeSync(1, new Error().stack.replace(/^ +at /gm, 'frame ') + '\n');
        process.abort();
    }),
});
