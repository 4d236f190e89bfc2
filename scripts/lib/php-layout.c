// Prints the `struct layout` of the PHP headers that it is compiled against.

#include <php.h>
#include <zend_fibers.h>
#include <zend_generators.h>
#undef NDEBUG
#include <assert.h>

#include "bpf/runtime/php_layout.h"
#include "scripts/lib/layout.h"

SAME(ZEND_INTERNAL_FUNCTION, PHP_INTERNAL_FUNCTION);
SAME(ZEND_USER_FUNCTION, PHP_USER_FUNCTION);
SAME(ZEND_EVAL_CODE, PHP_EVAL_CODE);
SAME(IS_OBJECT, PHP_IS_OBJECT);
SAME(ZEND_CALL_TOP, PHP_CALL_TOP);
SAME(ZEND_CALL_GENERATOR, PHP_CALL_GENERATOR);
SAME(sizeof((zend_executor_globals){0}.exception_op), PHP_THROWING_OPCODES * sizeof(zend_op));
SAME(offsetof(zend_function, type), 0);
SAME(offsetof(zend_generator, std), 0);

int main(void)
{
    assert(ZEND_GENERATOR_CURRENTLY_RUNNING == PHP_IS_RUNNING);
    printf("{\n    .build_id = \"%s\",\n", ZEND_MODULE_BUILD_ID);
    OFFSET(globals_frame, zend_executor_globals, current_execute_data);
    OFFSET(globals_fiber, zend_executor_globals, active_fiber);
    OFFSET(globals_throwing, zend_executor_globals, exception_op);
    OFFSET(globals_thrower, zend_executor_globals, opline_before_exception);
    OFFSET(fiber_bottom, zend_fiber, stack_bottom);
    OFFSET(frame_opcode, zend_execute_data, opline);
    OFFSET(frame_function, zend_execute_data, func);
    OFFSET(frame_generator, zend_execute_data, return_value);
    OFFSET(frame_object, zend_execute_data, This.value.obj);
    OFFSET(frame_flags, zend_execute_data, This.u1.type_info);
    OFFSET(frame_previous, zend_execute_data, prev_execute_data);
    OFFSET(function_name, zend_function, common.function_name);
    OFFSET(function_class, zend_function, common.scope);
    OFFSET(function_opcodes, zend_op_array, opcodes);
    OFFSET(function_opcode_count, zend_op_array, last);
    OFFSET(function_file, zend_op_array, filename);
    OFFSET(function_first_line, zend_op_array, line_start);
    OFFSET(class_name, zend_class_entry, name);
    NUMBER(offsets.opcode_size, sizeof(zend_op));
    OFFSET(opcode_line, zend_op, lineno);
    OFFSET(generator_frame, zend_generator, execute_data);
    OFFSET(generator_flags, zend_generator, flags);
    OFFSET(generator_delegate, zend_generator, node.parent);
    OFFSET(string_length, zend_string, len);
    OFFSET(string_text, zend_string, val);
    puts("},");
}
