// DWARF expressions in call frame information (DWARF 5, sections 2.5 and 6.4.2).

#include "tests/support/scene.h"

#define BLOCK(...) sizeof((uint8_t[]){__VA_ARGS__}), __VA_ARGS__
#define CFA(...) BYTES(DW_CFA_def_cfa_expression, BLOCK(__VA_ARGS__))
#define AT(...) BYTES(DW_CFA_expression, RBX, BLOCK(__VA_ARGS__))
#define IS(...) BYTES(DW_CFA_val_expression, RBX, BLOCK(__VA_ARGS__))
#define GIVES_CFA(text) "cfa=" text " ra=[cfa-8]"
#define GIVES_RBX(text) "cfa=rsp+8 ra=[cfa-8] rbx=" text
#define NO_CFA "unsupported (cfa_expression)"
#define PLT(mask)                                                                        \
    DW_OP_breg7, 8, DW_OP_breg16, 0, mask, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, \
        DW_OP_shl, DW_OP_plus

// clang-format off
static const struct row {
    const char *name;
    struct bytes instructions;
    const char *expected;
} rows[] = {
    {"a register and an offset", CFA(DW_OP_bregx, RBP, 16, DW_OP_nop), GIVES_CFA("rbp+16")},
    {"gcc's realigned stack", CFA(DW_OP_breg6, 0x78, DW_OP_deref), GIVES_CFA("[rbp-8]")},
    {"a load and an addend", CFA(DW_OP_breg7, 40, DW_OP_deref_size, 8, DW_OP_plus_uconst, 8),
     GIVES_CFA("[rsp+40]+8")},
    {"OpenSSL's scaled index",
     CFA(DW_OP_breg7, 8, DW_OP_breg9, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref,
         DW_OP_plus_uconst, 8), GIVES_CFA("[rsp+r9*8+8]+8")},
    {"a shifted index scales its offset too",
     CFA(DW_OP_breg9, 2, DW_OP_lit2, DW_OP_shl, DW_OP_breg7, 0, DW_OP_plus, DW_OP_deref),
     GIVES_CFA("[rsp+r9*4+8]")},
    {"a lazy PLT", CFA(PLT(DW_OP_lit15)), GIVES_CFA("rsp+8+(pc%16>=11?8:0)")},
    {"unsigned constants",
     CFA(DW_OP_const1u, 0xff, DW_OP_breg7, 0, DW_OP_plus, DW_OP_const2u, 0, 0x80, DW_OP_plus,
         DW_OP_constu, 0x40, DW_OP_plus), GIVES_CFA("rsp+33087")},
    {"signed constants",
     CFA(DW_OP_breg7, 0, DW_OP_const1s, 0xff, DW_OP_plus, DW_OP_const4s, 0xfe, 0xff, 0xff, 0xff,
         DW_OP_plus, DW_OP_consts, 0x7c, DW_OP_plus, DW_OP_const8s, 1, 0, 0, 0, 0, 0, 0, 0,
         DW_OP_minus), GIVES_CFA("rsp-8")},
    {"dup, swap and drop",
     CFA(DW_OP_lit4, DW_OP_breg6, 0, DW_OP_dup, DW_OP_drop, DW_OP_swap, DW_OP_minus),
     GIVES_CFA("rbp-4")},

    {"a PLT of another size is unsupported", CFA(PLT(DW_OP_lit7)), NO_CFA},
    {"a PLT with more after it is unsupported", CFA(PLT(DW_OP_lit15), DW_OP_deref), NO_CFA},
    {"two loads are unsupported", CFA(DW_OP_breg7, 0, DW_OP_deref, DW_OP_deref), NO_CFA},
    {"a narrow load is unsupported", CFA(DW_OP_breg7, 0, DW_OP_deref_size, 4), NO_CFA},
    {"an index with no load is unsupported",
     CFA(DW_OP_breg7, 0, DW_OP_breg3, 0, DW_OP_plus), NO_CFA},
    {"a register added to a load is unsupported",
     CFA(DW_OP_breg7, 0, DW_OP_deref, DW_OP_breg3, 0, DW_OP_plus), NO_CFA},
    {"a subtracted register is unsupported",
     CFA(DW_OP_lit8, DW_OP_breg7, 0, DW_OP_minus, DW_OP_deref), NO_CFA},
    {"masking is unsupported", CFA(DW_OP_breg7, 0, DW_OP_const1s, 0xf0, DW_OP_and), NO_CFA},
    {"a constant is unsupported", CFA(DW_OP_lit8), NO_CFA},
    {"an offset past 32 bits is unsupported",
     CFA(DW_OP_breg7, 0, DW_OP_const4u, 0, 0, 0, 0x80, DW_OP_plus), NO_CFA},
    {"a vector register is unsupported", CFA(DW_OP_breg17, 0), NO_CFA},
    {"an empty stack is unsupported", CFA(DW_OP_breg7, 0, DW_OP_plus), NO_CFA},
    {"a cut-off expression is unsupported", CFA(DW_OP_breg7), NO_CFA},

    {"a slot beside a register", AT(DW_OP_breg6, 0x70), GIVES_RBX("[rbp-16]")},
    {"the CFA starts on the stack", AT(DW_OP_lit16, DW_OP_minus), GIVES_RBX("[cfa-16]")},
    {"a computed value", IS(DW_OP_breg6, 8), GIVES_RBX("rbp+8")},
    {"a loaded value is a slot", IS(DW_OP_breg6, 8, DW_OP_deref), GIVES_RBX("[rbp+8]")},
    {"a loaded address loses the register",
     AT(DW_OP_breg6, 8, DW_OP_deref), GIVES_RBX("unsupported")},
    {"a load and an addend lose the register",
     IS(DW_OP_deref, DW_OP_plus_uconst, 1), GIVES_RBX("unsupported")},
};
// clang-format on

static void gives_the_rule(void **state)
{
    const struct row *row = *state;
    const struct image_spec spec = {.functions = {{0x1000, 16, row->instructions}}};
    OWNED(module) struct module *module = image_open(image_build(&spec));
    OWNED(heap) char *expected = format("1000-1010 %s", row->expected);
    assert_text(image_table_text(module), expected);
}

int main(void)
{
    return run_table(rows, gives_the_rule);
}
