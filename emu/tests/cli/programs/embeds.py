"""Runs Ruby or Perl from its library, which calls Python again, where it waits."""

import ctypes
import sys
import time


def wait(*_):
    print("ready", flush=True)
    time.sleep(999)


def run_perl(perl, callback):
    words = [b"perl", b"-e", b"sub outer { inner() }\nouter()"]
    perl.perl_alloc.restype = ctypes.c_void_p
    own = ctypes.c_void_p(perl.perl_alloc())
    perl.perl_construct(own)
    perl.perl_parse(own, None, len(words), (ctypes.c_char_p * 4)(*words), None)
    perl.Perl_newXS(own, b"main::inner", callback, b"embeds.py")
    perl.perl_run(own)


def run_ruby(ruby, callback):
    ruby.ruby_init()
    ruby.rb_define_global_function(b"inner", callback, 0)
    ruby.rb_eval_string(b"def outer = inner\nouter")


{"perl": run_perl, "ruby": run_ruby}[sys.argv[1]](ctypes.CDLL(sys.argv[2]), ctypes.CFUNCTYPE(None)(wait))
