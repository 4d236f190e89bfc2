# encoding: utf-8
# Parks threads in many kinds of frames, and prints the stack of each as Ruby tells it. Then it waits
# if it is given "wait", and else aborts. A number says how many times to run each beforehand, for
# YJIT to compile.

LAPS = ARGV.grep(/\A\d+\z/).first.to_i
ARRIVED = Thread::Queue.new

def report(places)
  $stdout.syswrite(["stack", *places.reverse.map { "#{_1.label} #{_1.path}:#{_1.lineno}" }].join("\t") + "\n")
end

def park
  return if Thread.current[:is_warming]
  report(caller_locations(0)); ARRIVED << 1; sleep
end

module Sorting
  def self.sorted = [2, 1].sort_by { |number| park; number }

  def mixed_in
    1.times do
      { key: 1 }.each_pair do
        Sorting.sorted
      end
    end
  end
end

module Outer
  class Größe
    include Sorting
    define_method(:defined) { mixed_in }

    def initialize = send(:höhe)
    def method_missing(*) = defined
    def respond_to_missing?(*) = false
    def self.函数 = new
  end
end

def recurse(depth)
  return park if depth == 0

  recurse(depth - 1)
  depth
end

def rescuing
  raise "thrown"
rescue RuntimeError
  begin
    throw :away
  rescue UncaughtThrowError
    eval("\n\npark", binding, "données/файл.rb", 7)
  end
end

# Its last line is far enough on for the index of lines to have blocks.
eval("def long(n = 0)\n#{"n += 1\n" * 400}park\nend", binding, "long.rb")

def in_fiber = Fiber.new { park_in_fiber }.resume
def park_in_fiber = Thread.current.thread_variable_get(:is_warming) || recurse(1)
def in_enumerator = Enumerator.new { |out| out << park_in_fiber }.next

def on_an_object
  object = Object.new
  def object.own = Class.new { def anonymous = "a".gsub(/a/) { park } }.new.anonymous
  object.own
end

def run(scenario)
  Thread.current[:is_warming] = true
  Thread.current.thread_variable_set(:is_warming, true)
  LAPS.times { scenario.call }
  Thread.current[:is_warming] = false
  Thread.current.thread_variable_set(:is_warming, false)
  scenario.call
end

[-> { recurse(500) }, Outer::Größe.method(:函数), method(:rescuing), method(:long), method(:in_fiber),
 method(:in_enumerator), method(:on_an_object)].each do |scenario|
  Thread.new { run(scenario) }
  ARRIVED.pop
end
Thread.pass until Thread.list.count { _1.status == "run" } == 1
sleep 0.1

class Last
  trap("ABRT", "SYSTEM_DEFAULT")
  report(caller_locations(0)); ARGV.include?("wait") ? ($stdout.syswrite("ready\n"); sleep) : (Process.kill("ABRT", $$); sleep)
end
