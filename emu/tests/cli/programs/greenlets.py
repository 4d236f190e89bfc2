# Switches between two greenlets at the same depth of the stack, for some seconds. Each function is on
# one line, and is named after its only caller. check-calls.py holds a profile to that.
import greenlet, sys, time
def main_one_sorted_key(n): return hub.switch() or sum(range(40))
def main_one_sorted(): return sorted([1], key=main_one_sorted_key)
def main_one(): return main_one_sorted()
def main_two_mapped_each(n): return hub.switch() or sum(range(40))
def main_two_mapped(): return list(map(main_two_mapped_each, [1]))
def main_two(): return main_two_mapped()
def main(which): return main_one() if which else main_two()

def run(which):
    while True:
        main(which)

hub, tasks = greenlet.getcurrent(), [greenlet.greenlet(run), greenlet.greenlet(run)]
while time.process_time() < float(sys.argv[1]):
    for _ in range(200):
        for which, task in enumerate(tasks):
            task.switch() if task else task.switch(which)
