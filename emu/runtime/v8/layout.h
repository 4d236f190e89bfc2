// Where a build of V8 keeps what. It exports most of that for debuggers, as symbols named v8dbg_*.

#pragma once

#include "module/module.h"

// FIELD(name, symbols, node 18, 20, 22, 24): the first of the symbols that the build has gives the
// value. If it has none, the number for its version does, or else the version counts as unknown.
// A trimmed module has only the values that were read when it was made, so a new field needs
// numbers.
#define V8_FIELDS(FIELD)                                                                           \
    FIELD(tagged_size, "TaggedSize", NEED, NEED, NEED, NEED)                                       \
    FIELD(map_type, "class_Map__instance_type__uint16_t", NEED, NEED, NEED, NEED)                  \
    FIELD(first_nonstring_type, "FirstNonstringType", NEED, NEED, NEED, NEED)                      \
    FIELD(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE", NEED, NEED, NEED, NEED)        \
    FIELD(byte_array_type, "type_ByteArray__BYTE_ARRAY_TYPE", NEED, NEED, NEED, NEED)              \
    FIELD(trusted_bytes_type, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", 0, 0, NEED, NEED)  \
    FIELD(code_type, "type_Code__CODE_TYPE", NEED, NEED, NEED, NEED)                               \
    FIELD(stream_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", 0, NEED, NEED, NEED)     \
    FIELD(debug_info_type, "type_DebugInfo__DEBUG_INFO_TYPE", NEED, NEED, NEED, NEED)              \
    FIELD(interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE", NEED, NEED, NEED,  \
          NEED)                                                                                    \
    FIELD(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE", NEED, NEED, NEED, NEED)                   \
    FIELD(script_type, "type_Script__SCRIPT_TYPE", NEED, NEED, NEED, NEED)                         \
    FIELD(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", NEED, NEED, NEED,     \
          NEED)                                                                                    \
    FIELD(wrapper_type, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", 0, 0, \
          0, NEED)                                                                                 \
    FIELD(function_shared, "class_JSFunction__shared__SharedFunctionInfo", NEED, NEED, NEED, NEED) \
    FIELD(shared_data, "class_SharedFunctionInfo__function_data__Object", NEED, NEED, 8, 8)        \
    FIELD(shared_name, "class_SharedFunctionInfo__name_or_scope_info__Object", NEED, NEED, 16, 24) \
    FIELD(shared_script,                                                                           \
          "class_SharedFunctionInfo__script_or_debug_info__HeapObject "                            \
          "class_SharedFunctionInfo__script__Tagged_HeapObject_",                                  \
          NEED, NEED, NEED, NEED)                                                                  \
    FIELD(shared_flags, "class_SharedFunctionInfo__flags__int", 48, 48, 48, 56)                    \
    FIELD(script_source, "class_Script__source__Object", NEED, NEED, NEED, NEED)                   \
    FIELD(script_name, "class_Script__name__Object", NEED, NEED, NEED, NEED)                       \
    FIELD(script_url, "", 104, 112, 112, 112)                                                      \
    FIELD(scope_locals, "scopeinfo_idx_first_vars", NEED, NEED, NEED, NEED)                        \
    FIELD(bytecode_data, "class_BytecodeArray__data__uintptr_t", NEED, NEED, NEED, NEED)           \
    FIELD(bytecode_positions, "", 32, 32, 24, 24)                                                  \
    FIELD(code_data, "class_Code__deoptimization_data__FixedArray", 16, NEED, 8, 8)                \
    FIELD(code_positions, "class_Code__source_position_table__ByteArray", 24, NEED, 16, 16)        \
    FIELD(code_flags, "class_Code__flags__uint32_t", NEED, 48, NEED, NEED)                         \
    FIELD(code_size, "class_Code__instruction_size__int", NEED, 56, NEED, NEED)                    \
    FIELD(code_stream, "class_Code__instruction_stream__Tagged_InstructionStream_", 0, 32, NEED,   \
          NEED)                                                                                    \
    FIELD(instructions,                                                                            \
          "class_InstructionStream__instruction_start__uintptr_t "                                 \
          "class_Code__instruction_start__uintptr_t",                                              \
          NEED, NEED, NEED, NEED)                                                                  \
    FIELD(baseline_kind, "CodeKindBaseline", NEED, NEED, NEED, NEED)                               \
    FIELD(deopt_literals, "DeoptimizationDataLiteralArrayIndex", 2, NEED, NEED, NEED)              \
    FIELD(deopt_number, "DeoptimizationDataOptimizationIdIndex", 5, NEED, NEED, NEED)              \
    FIELD(deopt_shared,                                                                            \
          "DeoptimizationDataSharedFunctionInfoIndex "                                             \
          "DeoptimizationDataWrappedSharedFunctionInfoIndex",                                      \
          6, NEED, NEED, NEED)                                                                     \
    FIELD(deopt_inlinings, "DeoptimizationDataInliningPositionsIndex", 7, NEED, NEED, NEED)

struct v8_layout {
    uint32_t node; // The version of node that has this V8; 0 if it is not known.
#define FIELD(name, ...) uint16_t name;
    V8_FIELDS(FIELD)
#undef FIELD
    const char *frame_types[128]; // By a frame's type: a name such as "V8::ExitFrame", or NULL.

    // Each is empty if it is not to be had. They are good for the life of the module.
    struct reader bytecode_sizes; // A byte for each bytecode; then the same for wider operands.
    struct reader operand_counts; // An int for each opcode of a translation.
};

// Its own version, such as 1203 for 12.3; 0 if the module lacks that, as a trimmed one may.
uint32_t v8_version(const struct module *module);

void v8_layout_read(const struct module *module, struct v8_layout *out);
