// Prints the `struct version` of the CPython headers that it is compiled against.

#define Py_BUILD_CORE
#include <Python.h>
#include <assert.h>

#include "bpf/runtime/python_layout.h"
#include "scripts/lib/layout.h"

#define MINOR PY_MINOR_VERSION

#if MINOR == 10
#include <frameobject.h>
SAME(FRAME_EXECUTING, PYTHON_EXECUTING);
#elif MINOR <= 13
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interpframe.h>
SAME(Py_TAG_BITS & ~PYTHON_REFERENCE_TAG, 0);
#endif
#include <internal/pycore_runtime.h>
#include <opcode.h>

#if MINOR == 11
SAME(YIELD_VALUE, PYTHON_YIELD_VALUE);
#elif MINOR >= 14
SAME(FRAME_OWNED_BY_INTERPRETER, PYTHON_OWNED_BY_C_STACK);
#elif MINOR >= 12
SAME(FRAME_OWNED_BY_CSTACK, PYTHON_OWNED_BY_C_STACK);
#endif
#if MINOR >= 11
SAME(FRAME_OWNED_BY_GENERATOR, PYTHON_OWNED_BY_GENERATOR);
#endif
SAME(sizeof(_Py_CODEUNIT), PYTHON_CODE_UNIT);
SAME(offsetof(Py_tss_t, _key), 4);
SAME(offsetof(PyASCIIObject, length), offsetof(PyVarObject, ob_size));
SAME(Py_TPFLAGS_BYTES_SUBCLASS, PYTHON_TYPE_BYTES);
SAME(Py_TPFLAGS_UNICODE_SUBCLASS, PYTHON_TYPE_STRING);

#define FIXED(name, type, field) NUMBER(layout.offsets.name, offsetof(type, field))

// From 3.14 on, a build tells most of its offsets, and the rest lie at fixed distances from those.
#if MINOR >= 14
static size_t told_count;
#define NEAR(name, value, told, value_told)                                 \
    printf("    .told[%zu] = {FIELD(%s), %zu, %d},\n", told_count++, #name, \
           offsetof(_Py_DebugOffsets, told), (int)(value) - (int)(value_told))
#else
#define NEAR(name, value, told, value_told) NUMBER(layout.offsets.name, value)
#endif
#define TOLD(name, type, field, told) NEAR(name, offsetof(type, field), told, offsetof(type, field))

static void print_thread(void)
{
#if MINOR <= 12
    FIXED(thread_cframe, PyThreadState, cframe);
    FIXED(thread_root, PyThreadState, root_cframe);
#else
    TOLD(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#endif
#if MINOR <= 11
    FIXED(thread_tracing, PyThreadState, tracing);
    FIXED(thread_id, PyThreadState, thread_id);
    NUMBER(layout.offsets.holder_below_key, offsetof(_PyRuntimeState, gilstate.autoTSSkey._key) -
                                                offsetof(_PyRuntimeState, gilstate.tstate_current));
#endif
#if MINOR == 10
    FIXED(thread_frame, PyThreadState, frame);
    FIXED(cframe_previous, CFrame, previous);
#elif MINOR <= 12
    FIXED(thread_stack_top, PyThreadState, datastack_top);
    FIXED(cframe_previous, _PyCFrame, previous);
    FIXED(cframe_frame, _PyCFrame, current_frame);
#elif MINOR >= 15
    TOLD(thread_base, PyThreadState, base_frame, thread_state.base_frame);
#endif
}

static void print_frame(void)
{
#if MINOR == 10
    FIXED(frame_previous, PyFrameObject, f_back);
    FIXED(frame_code, PyFrameObject, f_code);
    FIXED(frame_instruction, PyFrameObject, f_lasti);
    FIXED(frame_generator, PyFrameObject, f_gen);
    FIXED(frame_depth, PyFrameObject, f_stackdepth);
    FIXED(frame_state, PyFrameObject, f_state);
#else
    TOLD(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    TOLD(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#if MINOR <= 12
    FIXED(frame_code, _PyInterpreterFrame, f_code);
    FIXED(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    TOLD(frame_code, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
    TOLD(frame_instruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#endif
#endif
#if MINOR == 11
    FIXED(frame_is_entry, _PyInterpreterFrame, is_entry);
    FIXED(frame_depth, _PyInterpreterFrame, stacktop);
#elif MINOR >= 14 && defined(Py_GIL_DISABLED)
    SAME(offsetof(_PyCodeArray, entries), 8);
    TOLD(frame_copy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
    TOLD(code_copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
#endif
}

static void print_code(void)
{
#if MINOR == 10
    NUMBER(layout.offsets.code_size, sizeof(PyCodeObject));
    FIXED(code_name, PyCodeObject, co_name);
#else
    TOLD(code_size, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    TOLD(code_instructions, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    TOLD(code_name, PyCodeObject, co_qualname, code_object.qualname);
    NEAR(code_first_traceable, offsetof(PyCodeObject, _co_firsttraceable),
         code_object.co_code_adaptive, offsetof(PyCodeObject, co_code_adaptive));
#endif
    TOLD(code_file, PyCodeObject, co_filename, code_object.filename);
    TOLD(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
    TOLD(code_lines, PyCodeObject, co_linetable, code_object.linetable);
}

static void print_objects(void)
{
    const size_t kind_bit = BIT_OF(PyASCIIObject, .state.kind = 1);
    assert(1U << (BIT_OF(PyASCIIObject, .state.compact = 1) - kind_bit) == PYTHON_STRING_COMPACT);
    assert(1U << (BIT_OF(PyASCIIObject, .state.ascii = 1) - kind_bit) == PYTHON_STRING_ASCII);
    TOLD(object_type, PyObject, ob_type, pyobject.ob_type);
    TOLD(object_length, PyVarObject, ob_size, bytes_object.ob_size);
    NEAR(type_size, offsetof(PyTypeObject, tp_basicsize), type_object.tp_name,
         offsetof(PyTypeObject, tp_name));
    TOLD(type_flags, PyTypeObject, tp_flags, type_object.tp_flags);
    TOLD(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
    TOLD(string_state, PyASCIIObject, state, unicode_object.state);
    NUMBER(layout.offsets.string_kind_bit, kind_bit - 8 * offsetof(PyASCIIObject, state));
    NEAR(ascii_data, sizeof(PyASCIIObject), unicode_object.asciiobject_size, sizeof(PyASCIIObject));
    NEAR(string_data, sizeof(PyCompactUnicodeObject), unicode_object.asciiobject_size,
         sizeof(PyASCIIObject));
}

int main(void)
{
    puts("{");
    NUMBER(layout.minor, MINOR);
#ifdef Py_GIL_DISABLED
    NUMBER(is_free_threaded, true);
#endif
    print_thread();
    print_frame();
    print_code();
    print_objects();
    puts("},");
}
