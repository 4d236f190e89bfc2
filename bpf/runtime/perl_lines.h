// The line of a Perl frame.
//
// Perl notes each statement as it starts, but optimizes that away for the first of a simple block.
// Those stay in the tree of ops. So, as `caller` and `warn` do, the tree of the statement that was
// noted is searched for the frame's op, and the last such start on the way gives the line.

#pragma once

#include "describe.h"

#define MAX_PERL_OPS 65536 // In one statement, blocks and all.

// Goes through the tree in order, with no stack: the last of an op's children points to it.
INLINE enum end visit_perl_op(struct walk *walk)
{
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    const uint64_t op = perl->cursor;
    const uint32_t bits = READ_AS(uint32_t, op + offsets->op_bits);
    uint32_t *line = &perl->lines[perl->depth % PERL_DEEPEST_OP];
    if (!perl->is_climbing) {
        if (perl->depth > 0 && !(bits & PERL_OP_TYPE) &&
            READ(op + offsets->op_target) == offsets->next_statement)
            *line = READ_AS(uint32_t, op + offsets->statement_line);
        if (perl->is_leaf ? op == perl->op
                          : READ(op + offsets->op_next) == perl->op &&
                                (bits & PERL_OP_TYPE) != offsets->scope)
            return END_COMPLETE;
        if (bits & PERL_OP_HAS_CHILDREN) {
            perl->cursor = READ(op + offsets->op_first_child);
            if (++perl->depth == PERL_DEEPEST_OP)
                return END_TRUNCATED;
            perl->lines[perl->depth % PERL_DEEPEST_OP] = *line;
            return END_NONE;
        }
    }
    if (perl->depth == 0)
        return END_COMPLETE;
    perl->cursor = READ(op + offsets->op_sibling);
    perl->is_climbing = !(bits & PERL_OP_HAS_SIBLING);
    perl->depth -= perl->is_climbing;
    return END_NONE;
}

DEFINE_LOOP(search_perl_ops, visit_perl_op, MAX_PERL_OPS)

// Into walk->word; 0 if the statement is too deep to search. Statements have serial numbers, so
// what is remembered of one is not taken for the next at its address.
FUNCTION enum end find_perl_line(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct perl_walk *perl = &walk->runtimes.perl;
    const struct perl_offsets *offsets = &perl->data.offsets;
    const uint64_t statement = perl->statement;
    const uint32_t line = READ_AS(uint32_t, statement + offsets->statement_line);
    if (!perl->op || !(READ_AS(uint32_t, statement + offsets->op_bits) & PERL_OP_HAS_SIBLING)) {
        walk->word = line;
        return END_NONE;
    }
    const uint64_t serial = READ_AS(uint32_t, statement + offsets->statement_serial);
    const uint64_t key =
        mix(mix(mix(walk->mapping.id, serial << 32 | line), statement), perl->op + perl->is_leaf);
    if (recall(walk, key))
        return END_NONE;
    perl->cursor = READ(statement + offsets->op_sibling);
    perl->depth = 0;
    perl->is_climbing = false;
    perl->lines[0] = line;
    const enum end end = search_perl_ops(walk);
    walk->word = end == END_NONE ? perl->lines[perl->depth % PERL_DEEPEST_OP] : 0;
    if (end != END_NONE && end != END_TRUNCATED)
        return end;
    remember(walk, key, walk->word);
    return END_NONE;
}
