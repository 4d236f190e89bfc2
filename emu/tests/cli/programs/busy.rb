# Makes only the shortest calls, of every kind, for some seconds. Each function is on one line, and is
# named after its only caller. check-calls.py holds a profile to that.
def main_plain_one(n) = n + 1
def main_plain_two(n) = [n, 1].max
def main_plain(n) = main_plain_one(n) + main_plain_two(n)
def main_block_each(n) = n * 2
def main_block(n) = [n, n].each { main_block_each(_1) }
def main_sorted_key(n) = -n
def main_sorted(n) = [n, 1].sort_by { main_sorted_key(_1) }
def main_thrown_out(n) = throw(:out, n)
def main_thrown(n) = catch(:out) { main_thrown_out(n) }
def main_sent_text(n) = n.to_s.size
def main_sent(n) = public_send(:itself).send(:main_sent_text, n)
def main(n) = (main_plain(n); main_block(n); main_sorted(n); main_thrown(n); main_sent(n))

finish = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + ARGV[0].to_f
2000.times { main(_1) } while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < finish
