// What names a Ruby frame: its label and path, the method that it is in, and that one's class.

#pragma once

#include "describe.h"

#define MAX_RUBY_SEARCH 4096 // Blocks within blocks, or variables of one class.

// Numbers, nil and the like are no pointers.
INLINE bool is_ruby_object(uint64_t value)
{
    return value > 8 && value % 8 == 0;
}

// The flags of an object, which have its type; 0 for any other value.
#define RUBY_FLAGS(value) (is_ruby_object(value) ? READ(value) : 0)

// Into walk->word.
FUNCTION enum end read_ruby_item(struct walk *walk, uint64_t array, uint64_t index)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const uint64_t flags = RUBY_FLAGS(array);
    if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
        return END_RUNTIME_CORRUPT;
    const uint64_t items =
        flags & RUBY_STORAGE_FLAG ? array + RUBY_ARRAY_EMBEDDED : READ(array + RUBY_ARRAY_POINTER);
    walk->word = READ(items + index * sizeof(uint64_t));
    return END_NONE;
}

FUNCTION enum end describe_ruby_string(struct walk *walk, uint64_t string)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const uint16_t embedded = walk->runtimes.ruby.data.offsets.string_embedded;
    const uint64_t flags = RUBY_FLAGS(string);
    if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
        return END_RUNTIME_CORRUPT;
    const bool is_embedded = !(flags & RUBY_STORAGE_FLAG);
    const uint64_t length = is_embedded && embedded == RUBY_LENGTH
                                ? flags >> RUBY_STRING_LENGTH_SHIFT & RUBY_STRING_LENGTH_MASK
                                : READ(string + RUBY_LENGTH);
    const uint64_t text = is_embedded ? string + embedded : READ(string + RUBY_STRING_POINTER);
    return describe_name(walk, text, length);
}

// An entry of 3.1's table is a hash, a key and a value. A deleted one has a hash of all ones.
INLINE enum end look_at_ruby_entry(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const uint64_t entry = ruby->cursor;
    ruby->cursor = 0;
    if (ruby->left-- == 0)
        return END_COMPLETE;
    const bool is_found = READ(entry + 8) == ruby->sought && READ(entry) != UINT64_MAX;
    ruby->cursor = entry + (is_found ? 16 : 24);
    return is_found ? END_COMPLETE : END_NONE;
}

// A shape of 3.2 adds one variable to those of its parent. The root has no parent.
INLINE enum end look_at_ruby_shape(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const struct ruby_offsets *offsets = &ruby->data.offsets;
    const uint64_t shape = ruby->data.shapes + ruby->left * offsets->shape_size;
    if (ruby->left == UINT32_MAX) {
        ruby->cursor = 0;
        return END_COMPLETE;
    }
    if (READ(shape + offsets->shape_name) == ruby->sought) {
        ruby->cursor += (READ_AS(uint32_t, shape + offsets->shape_count) - 1) * sizeof(uint64_t);
        return END_COMPLETE;
    }
    ruby->left = READ_AS(uint32_t, shape + offsets->shape_parent);
    return END_NONE;
}

INLINE enum end look_for_ruby_variable(struct walk *walk)
{
    return walk->runtimes.ruby.data.shapes ? look_at_ruby_shape(walk) : look_at_ruby_entry(walk);
}

DEFINE_LOOP(find_ruby_variable, look_for_ruby_variable, MAX_RUBY_SEARCH)

// To 3.2: a variable of a class, into walk->word; 0 if it has none by that ID.
FUNCTION enum end read_ruby_variable(struct walk *walk, uint64_t class, uint64_t id)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const struct ruby_offsets *offsets = &ruby->data.offsets;
    const uint64_t rest = offsets->class_extension ? READ(class + offsets->class_extension) : class;
    const uint64_t variables = READ(rest + offsets->class_variables);
    if (!variables)
        return END_NONE;
    ruby->sought = id;
    ruby->cursor = ruby->data.shapes ? variables : READ(variables + offsets->table_entries);
    ruby->left = ruby->data.shapes ? READ(class) >> RUBY_SHAPE_SHIFT
                                   : READ(variables + offsets->table_bound);
    TRY(find_ruby_variable(walk));
    walk->word = ruby->cursor ? READ(ruby->cursor) : 0;
    return END_NONE;
}

INLINE bool is_ruby_module(uint64_t flags)
{
    return (flags & RUBY_TYPE_MASK) == RUBY_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_MODULE;
}

// The permanent name of a class or module, into walk->word; 0 if it has none.
INLINE enum end read_ruby_class_name(struct walk *walk, uint64_t class)
{
    const struct ruby_data *data = &walk->runtimes.ruby.data;
    if (data->name_id)
        return read_ruby_variable(walk, class, data->name_id);
    const uint16_t at = data->offsets.class_is_named;
    const bool is_named = READ_AS(uint8_t, class + at / 8) >> at % 8 & 1;
    walk->word = is_named ? READ(class + data->offsets.class_name) : 0;
    return END_NONE;
}

// `method` is a method entry, or 0.
FUNCTION enum end describe_ruby_owner(struct walk *walk, uint64_t method)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const struct ruby_data *data = &walk->runtimes.ruby.data;
    uint64_t owner = method ? READ(method + data->offsets.method_owner) : 0;
    uint64_t flags = RUBY_FLAGS(owner);
    if (method && !is_ruby_module(flags))
        return END_RUNTIME_CORRUPT;
    const bool is_singleton =
        (flags & RUBY_TYPE_MASK) == RUBY_CLASS && flags & data->offsets.singleton_flag;
    if (is_singleton) {
        owner = data->attached_id ? RESULT_OF(read_ruby_variable(walk, owner, data->attached_id))
                                  : READ(owner + data->offsets.class_attached);
        flags = RUBY_FLAGS(owner);
    }
    const uint64_t name = is_ruby_module(flags) ? RESULT_OF(read_ruby_class_name(walk, owner)) : 0;
    TRY(describe_number(walk, !name          ? RUBY_NO_OWNER
                              : is_singleton ? RUBY_OF_MODULE
                                             : RUBY_OF_INSTANCES));
    return name ? describe_ruby_string(walk, name) : describe_text(walk, 0, 0);
}

// An environment has, below its flags, the one that it is within, and below that perhaps a method.
INLINE enum end look_for_ruby_method(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const uint64_t environment = ruby->cursor;
    const bool is_local = READ(environment) & RUBY_FRAME_LOCAL;
    uint64_t method = READ(environment - 2 * sizeof(uint64_t));
    if (!is_local)
        ruby->cursor = READ(environment - sizeof(uint64_t)) & ~UINT64_C(3);
    if ((RUBY_FLAGS(method) & RUBY_INTERNAL_MASK) == RUBY_VARIABLES)
        method = READ(method + ruby->data.offsets.variables_method);
    ruby->sought = (RUBY_FLAGS(method) & RUBY_INTERNAL_MASK) == RUBY_METHOD_ENTRY ? method : 0;
    return ruby->sought || is_local ? END_COMPLETE : END_NONE;
}

DEFINE_LOOP(search_ruby_environments, look_for_ruby_method, MAX_RUBY_SEARCH)

// The entry of the method that an environment is of or within, into walk->word; or 0.
FUNCTION enum end find_ruby_method(struct walk *walk, uint64_t environment)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    walk->runtimes.ruby.cursor = environment;
    TRY(search_ruby_environments(walk));
    walk->word = walk->runtimes.ruby.sought;
    return END_NONE;
}

INLINE enum end describe_ruby_c_method(struct walk *walk, uint64_t method)
{
    const struct ruby_data *data = &walk->runtimes.ruby.data;
    const uint64_t definition = READ(method + data->offsets.method_definition);
    const uint64_t id = READ(definition + data->offsets.definition_id);
    const uint64_t serial = id > data->offsets.last_operator ? id >> RUBY_ID_SCOPE_BITS : id;
    TRY(describe_ruby_owner(walk, method));
    const uint64_t parts = READ(data->ids);
    const uint64_t part = RESULT_OF(read_ruby_item(walk, parts, serial / RUBY_IDS_A_PART));
    const uint64_t name = RESULT_OF(read_ruby_item(walk, part, serial % RUBY_IDS_A_PART * 2));
    TRY(describe_ruby_string(walk, name));
    TRY(describe_text(walk, 0, 0));
    return describe_text(walk, 0, 0);
}

// The body of an instruction sequence, into walk->word.
INLINE enum end read_ruby_body(struct walk *walk, uint64_t iseq)
{
    if ((RUBY_FLAGS(iseq) & RUBY_INTERNAL_MASK) != RUBY_ISEQ)
        return END_RUNTIME_CORRUPT;
    walk->word = READ(iseq + walk->runtimes.ruby.data.offsets.iseq_body);
    return END_NONE;
}

INLINE enum end leave_ruby_clause(struct walk *walk)
{
    struct ruby_walk *ruby = &walk->runtimes.ruby;
    const uint32_t type = READ_AS(uint32_t, ruby->cursor + ruby->data.offsets.body_type);
    if (type < RUBY_ISEQ_RESCUE || type > RUBY_ISEQ_EVAL ||
        !READ(ruby->cursor + ruby->data.offsets.body_parent))
        return END_COMPLETE;
    ruby->cursor = RESULT_OF(read_ruby_body(walk, walk->word));
    return END_NONE;
}

DEFINE_LOOP(leave_ruby_clauses, leave_ruby_clause, MAX_RUBY_SEARCH)

// Only code within a `def` is named by its class. A path is a string, or a pair that starts with
// one.
INLINE enum end describe_ruby_iseq(struct walk *walk, uint64_t iseq, uint64_t method)
{
    const struct ruby_offsets *offsets = &walk->runtimes.ruby.data.offsets;
    const uint64_t body = RESULT_OF(read_ruby_body(walk, iseq));
    uint64_t path = READ(body + offsets->body_path);
    walk->runtimes.ruby.cursor = body;
    if (walk->runtimes.ruby.data.merges_clauses)
        TRY(leave_ruby_clauses(walk));
    const uint64_t label = READ(walk->runtimes.ruby.cursor + offsets->body_label);
    const uint64_t local_iseq = READ(body + offsets->body_local_iseq);
    const uint64_t local = local_iseq == iseq ? body : RESULT_OF(read_ruby_body(walk, local_iseq));
    const bool is_in_def = READ_AS(uint32_t, local + offsets->body_type) == RUBY_ISEQ_METHOD;
    const uint64_t base_label = READ(local + offsets->body_base_label);
    if ((RUBY_FLAGS(path) & RUBY_TYPE_MASK) == RUBY_ARRAY)
        path = RESULT_OF(read_ruby_item(walk, path, 0));
    TRY(describe_ruby_owner(walk, is_in_def ? method : 0));
    TRY(describe_ruby_string(walk, label));
    TRY(describe_ruby_string(walk, base_label));
    return describe_ruby_string(walk, path);
}
