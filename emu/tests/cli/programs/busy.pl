# Makes only the shortest calls, of every kind, for some seconds. Each function is on one line, and is
# named after its only caller. check-calls.py holds a profile to that.
use List::Util 'first';
sub main_plain_one { $_[0] + 1 }
sub main_plain_two { my ($n) = @_; return length $n }
sub main_plain { main_plain_one(@_) + main_plain_two(@_) }
sub main_sorted_order { $a <=> $b }
sub main_sorted { my @sorted = sort main_sorted_order $_[0], 2, 1 }
sub main_found_test { $_ < 0 }
sub main_found { &first(\&main_found_test, @_, 1) }
sub main_caught_out { die "out\n" }
sub main_caught { eval { main_caught_out() } }
sub main_looped_body { for my $i (1, 2) { return $i if $i > 1 } }
sub main_looped { if (@_) { main_looped_body() } }
sub main { main_plain(@_); main_sorted(@_); main_found(@_); main_caught(@_); main_looped(@_) }

do { main($_) for 1 .. 2000 } while times < $ARGV[0];
