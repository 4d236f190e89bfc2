# Parks in many kinds of frames, in threads if there are any, and prints the stack of each as Perl
# tells it. Then it waits if it is given "wait", and else aborts. It loads no module but for those.

BEGIN { $^H |= 0x00800000 } # use utf8
$| = 1;

sub report {
    my @frames;
    for (my $i = 0; my (undef, $file, $line) = caller $i; $i++) {
        my $name = (caller $i + 1)[3] // '<top-level>';
        utf8::encode($name);
        unshift @frames, "$name $file:$line";
    }
    syswrite STDOUT, join("\t", 'stack', @frames) . "\n";
}

pipe my $arrived, my $arriving;
my $is_last;

sub park {
    report(); $is_last ? $ARGV[0] eq 'wait' ? syswrite STDOUT, "ready\n" : kill ABRT => $$ : syswrite $arriving, 1; sleep;
}

sub recurse {
    my ($depth) = @_;
    if ($depth) {
        recurse($depth - 1);
    } elsif (!$depth) {
        park();
    }
}

package Größe {
    sub TIESCALAR { bless [] }

    sub FETCH {
        my @sorted = sort { 函数() + $a <=> $b } 2, 1;
    }

    sub 函数 {
        eval { 'a' =~ /a(?{ Größe->missing })/ };
    }

    sub AUTOLOAD {
        eval qq{\n#line 7 "elsewhere.pl"\n main::recurse(500);};
    }

    sub DESTROY {}
}

sub jumping {
    goto &tying;
}

sub tying {
    tie my $tied, 'Größe';
    return "$tied";
}

sub by_name {
    my sub lexical { jumping() }
    lexical();
}

sub Doomed::DESTROY {
    my @sorted = sort by_name 2, 1;
}

sub dropping {
    my $closure = sub {
        my $doomed = bless [], 'Doomed';
        undef $doomed;
    };
    $closure->();
}

if (eval { require threads }) {
    for my $scenario (\&park, sub { recurse(2) }) {
        threads->create($scenario)->detach;
        sysread $arrived, my $byte, 1;
    }
    select undef, undef, undef, 0.1;
}
$is_last = 1;
local $SIG{USR1} = \&dropping;
kill USR1 => $$;
sleep;
