// Prints the `struct ruby_layout` of the Ruby headers that it is compiled against.

#define RUBY_EXPORT
#include <ruby.h>
#include <ruby/version.h>
#include <vm_core.h>

#include <internal/imemo.h>
#include <iseq.h>

#define VERSION (RUBY_API_VERSION_MAJOR * 10 + RUBY_API_VERSION_MINOR)

#include <internal/class.h>

#include "bpf/runtime/ruby_layout.h"
#include "scripts/lib/layout.h"

#define INTERNAL(type) ((type) << FL_USHIFT | RUBY_T_IMEMO)

SAME(RUBY_T_MASK, RUBY_TYPE_MASK);
SAME(RUBY_T_CLASS, RUBY_CLASS);
SAME(RUBY_T_MODULE, RUBY_MODULE);
SAME(RUBY_T_STRING, RUBY_STRING);
SAME(RUBY_T_ARRAY, RUBY_ARRAY);
SAME(IMEMO_MASK << FL_USHIFT | RUBY_T_MASK, RUBY_INTERNAL_MASK);
SAME(INTERNAL(imemo_svar), RUBY_VARIABLES);
SAME(INTERNAL(imemo_ment), RUBY_METHOD_ENTRY);
SAME(INTERNAL(imemo_iseq), RUBY_ISEQ);
SAME(RSTRING_NOEMBED, RUBY_STORAGE_FLAG);
SAME(RARRAY_EMBED_FLAG, RUBY_STORAGE_FLAG);
SAME(offsetof(struct RString, as.heap.ptr), RUBY_STRING_POINTER);
SAME(offsetof(struct RArray, as.ary), RUBY_ARRAY_EMBEDDED);
SAME(offsetof(struct RArray, as.heap.ptr), RUBY_ARRAY_POINTER);
SAME(RUBY_ID_SCOPE_SHIFT, RUBY_ID_SCOPE_BITS);
SAME(ISEQ_TYPE_METHOD, RUBY_ISEQ_METHOD);
SAME(ISEQ_TYPE_RESCUE, RUBY_ISEQ_RESCUE);
SAME(ISEQ_TYPE_ENSURE, RUBY_ISEQ_RESCUE + 1);
SAME(ISEQ_TYPE_EVAL, RUBY_ISEQ_EVAL);
SAME(offsetof(struct iseq_insn_info_entry, line_no), 0);
SAME(VM_INSN_INFO_TABLE_IMPL, 2);
SAME(VM_FRAME_MAGIC_MASK, RUBY_FRAME_KIND);
SAME(VM_FRAME_MAGIC_METHOD, RUBY_FRAME_METHOD);
SAME(VM_FRAME_MAGIC_BLOCK, RUBY_FRAME_BLOCK);
SAME(VM_FRAME_MAGIC_CLASS, RUBY_FRAME_CLASS);
SAME(VM_FRAME_MAGIC_TOP, RUBY_FRAME_TOP);
SAME(VM_FRAME_MAGIC_CFUNC, RUBY_FRAME_C_METHOD);
SAME(VM_FRAME_MAGIC_IFUNC, RUBY_FRAME_C_BLOCK);
SAME(VM_FRAME_MAGIC_EVAL, RUBY_FRAME_EVAL);
SAME(VM_FRAME_MAGIC_RESCUE, RUBY_FRAME_RESCUE);
SAME(VM_FRAME_MAGIC_DUMMY, RUBY_FRAME_DUMMY);
SAME(VM_ENV_FLAG_LOCAL, RUBY_FRAME_LOCAL);
SAME(VM_FRAME_FLAG_FINISH, RUBY_FRAME_FINISH);
SAME(VM_ENV_DATA_INDEX_ME_CREF, -2);
SAME(VM_ENV_DATA_INDEX_SPECVAL, -1);
#if VERSION == 31
SAME(RSTRING_EMBED_LEN_MASK, RUBY_STRING_LENGTH_MASK << RUBY_STRING_LENGTH_SHIFT);
SAME(sizeof(st_index_t) + 2 * sizeof(st_data_t), 24);
#endif
#if VERSION <= 32
SAME(offsetof(struct RString, as.heap.len), RUBY_LENGTH);
#else
SAME(offsetof(struct RString, len), RUBY_LENGTH);
#endif

static void print_frames(void)
{
    OFFSET(context_stack, rb_execution_context_t, vm_stack);
    OFFSET(context_stack_size, rb_execution_context_t, vm_stack_size);
    OFFSET(context_frame, rb_execution_context_t, cfp);
    OFFSET(context_tag, rb_execution_context_t, tag);
    NUMBER(offsets.frame_size, sizeof(rb_control_frame_t));
    OFFSET(frame_pc, rb_control_frame_t, pc);
    OFFSET(frame_iseq, rb_control_frame_t, iseq);
    OFFSET(frame_environment, rb_control_frame_t, ep);
}

static void print_code(void)
{
#define BODY(name, field) OFFSET(name, struct rb_iseq_constant_body, field)
    OFFSET(iseq_body, rb_iseq_t, body);
    BODY(body_type, type);
    BODY(body_size, iseq_size);
    BODY(body_instructions, iseq_encoded);
    BODY(body_path, location.pathobj);
    BODY(body_base_label, location.base_label);
    BODY(body_label, location.label);
    BODY(body_lines, insns_info.body);
    BODY(body_line_count, insns_info.size);
    BODY(body_line_index, insns_info.succ_index_table);
    BODY(body_parent, parent_iseq);
    BODY(body_local_iseq, local_iseq);
    NUMBER(offsets.line_size, sizeof(struct iseq_insn_info_entry));
    OFFSET(method_definition, rb_method_entry_t, def);
    OFFSET(method_owner, rb_method_entry_t, owner);
    OFFSET(definition_id, rb_method_definition_t, original_id);
    OFFSET(variables_method, struct vm_svar, cref_or_me);
    NUMBER(offsets.last_operator, tLAST_OP_ID);
    OFFSET(string_embedded, struct RString, as.embed.ary);
}

static void print_class(void)
{
    NUMBER(offsets.singleton_flag, FL_SINGLETON);
#if VERSION == 31
    OFFSET(class_extension, struct RClass, ptr);
    OFFSET(class_variables, rb_classext_t, iv_tbl);
    OFFSET(table_bound, st_table, entries_bound);
    OFFSET(table_entries, st_table, entries);
#elif VERSION == 32
    SAME(SHAPE_FLAG_SHIFT, RUBY_SHAPE_SHIFT);
    NUMBER(offsets.class_variables, (uintptr_t)&RCLASS_EXT(0)->iv_ptr);
    NUMBER(offsets.shape_size, sizeof(rb_shape_t));
    OFFSET(shape_name, rb_shape_t, edge_name);
    OFFSET(shape_count, rb_shape_t, next_iv_index);
    OFFSET(shape_parent, rb_shape_t, parent_id);
#endif
#if VERSION <= 32
    NUMBER(attached_id, id__attached__);
#else
    typedef struct RClass_and_rb_classext_t class;
    OFFSET(class_name, class, classext.classpath);
    OFFSET(class_attached, class, classext.as.singleton_class.attached_object);
    NUMBER(offsets.class_is_named, BIT_OF(class, .classext.permanent_classpath = true));
#endif
}

int main(void)
{
    puts("{");
    NUMBER(major, RUBY_API_VERSION_MAJOR);
    NUMBER(minor, RUBY_API_VERSION_MINOR);
    print_frames();
    print_code();
    print_class();
    puts("},");
}
