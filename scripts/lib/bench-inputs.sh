# shellcheck shell=bash
# The rows of scripts/bench that give archives, baselines and interpreters ten times their input.
# shellcheck disable=SC2154 # scripts/bench sets $root and $corewind.

# image_of COUNT: a compressed tar file with that many copies of the C library.
image_of() {
    local copy libc
    libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
    for ((copy = 0; copy < $1; copy++)); do
        install -D "$libc" "tree/$copy/libc.so.6"
    done
    tar -C tree --zstd -cf "image-$1.tar.zst" .
    rm -r tree
}

bench_archives() {
    image_of 20 && image_of 200
    versus "entry, 10 times the files of an archive" 5 \
        "$corewind" entry image-200.tar.zst \; "$corewind" entry image-20.tar.zst
    rm image-*
}

# The baseline lists the cases that libdw fails.
bench_baselines() {
    local test=("$corewind" test --unwinder libdw --store "$root/coredumps/store") copy size
    for copy in once/0 tenfold/{0..9}; do
        mkdir -p "known/${copy%/*}/testdata"
        cp -r "$root/testdata/amd64" "known/${copy%/*}/testdata/${copy#*/}"
    done
    for size in once tenfold; do
        "${test[@]}" --write-baseline "$size.json" "known/$size" >/dev/null
    done
    versus "10 times the cases, through an adapter and with a baseline" 3 \
        "${test[@]}" --baseline tenfold.json known/tenfold \; "${test[@]}" --baseline once.json known/once
}

# deeper TITLE COMMAND...: the command recurses $DEPTH times, prints "ready", and sleeps.
deeper() {
    DEPTH=90 dump shallow "${@:2}" && DEPTH=900 dump deep "${@:2}"
    versus "10 times the frames of $1" 11 "$corewind" unwind deep \; "$corewind" unwind shallow
    rm shallow deep
}

# shellcheck disable=SC2016 # The variables are the interpreters'.
bench_interpreters() {
    deeper CPython /usr/bin/python3 -c 'import os, time
def down(n): down(n - 1) if n else (print("ready", flush=True), time.sleep(600))
down(int(os.environ["DEPTH"]))'
    deeper Ruby ruby -e 'def down(n) = n > 0 ? down(n - 1) : (puts "ready"; $stdout.flush; sleep)
        down(ENV["DEPTH"].to_i)'
    deeper PHP php -r 'function down($n) { $n ? down($n - 1) : print("ready\n"); sleep(600); }
        down(getenv("DEPTH"));'
    deeper Perl perl -e '$| = 1; sub down { $_[0] ? down($_[0] - 1) : print "ready\n"; sleep }
        down($ENV{DEPTH})'
    deeper JavaScript node -e 'function down(n) { n ? down(n - 1) : console.log("ready"); for (;;); }
        down(+process.env.DEPTH)'
}
