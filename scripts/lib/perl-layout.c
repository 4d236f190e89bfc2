// Prints the `struct perl_layout` of the Perl headers that it is compiled against.

#define PERL_NO_INLINE_FUNCTIONS
#include <EXTERN.h>
#include <perl.h>
#undef NDEBUG
#include <assert.h>

#include "bpf/runtime/perl_layout.h"
#include "scripts/lib/layout.h"

#define CONTEXT(field) offsetof(PERL_CONTEXT, field)

SAME(CONTEXT(cx_type), 0);
SAME(CONTEXT(blk_eval.retop), CONTEXT(blk_sub.retop));
SAME(CONTEXT(blk_format.retop), CONTEXT(blk_sub.retop));
SAME(CONTEXT(blk_eval.old_cxsubix), CONTEXT(blk_sub.old_cxsubix));
SAME(CONTEXT(blk_format.old_cxsubix), CONTEXT(blk_sub.old_cxsubix));
SAME(CXTYPEMASK, PERL_CONTEXT_TYPE);
SAME(CXt_SUB, PERL_SUB);
SAME(CXt_FORMAT, PERL_FORMAT);
SAME(CXt_EVAL, PERL_EVAL);
SAME(CXp_MULTICALL, PERL_SUB_IS_OF_C);
SAME(CXp_SUB_RE_FAKE, PERL_SUB_IS_FAKE);
SAME(CXp_EVALBLOCK, PERL_EVAL_IS_BLOCK);
SAME(CXp_TRY, PERL_EVAL_IS_TRY);
SAME(PERLSI_SORT, PERL_SORT_STACK);
SAME(CXt_NULL, PERL_SORT_BLOCK);
SAME(CXt_DEFER, PERL_DEFER);
SAME(CXp_SUB_RE, PERL_SUB_IS_OF_PATTERN);
SAME(PERLSI_DESTROY, PERL_DESTROY_STACK);
SAME(SVTYPEMASK, PERL_VALUE_TYPE);
SAME(SVt_PVCV, PERL_CODE_VALUE);
SAME(SVt_PVFM, PERL_FORMAT_VALUE);
SAME(SVf_OOK, PERL_HAS_NAMES);
SAME(CVf_NAMED, PERL_SUB_IS_NAMED);
SAME(CVf_LEXICAL, PERL_SUB_IS_LEXICAL);
SAME(offsetof(HEK, hek_len), PERL_KEY_LENGTH);
SAME(offsetof(HEK, hek_key), PERL_KEY_TEXT);
SAME(HVhek_UTF8, PERL_KEY_IS_UTF8);
SAME(offsetof(SV, sv_any), 0);
SAME(offsetof(JMPENV, je_prev), 0);
SAME(OP_NULL, 0);

static void print_contexts(void)
{
    OFFSET(stack_contexts, PERL_SI, si_cxstack);
    OFFSET(stack_previous, PERL_SI, si_prev);
    OFFSET(stack_top, PERL_SI, si_cxix);
    OFFSET(stack_top_call, PERL_SI, si_cxsubix);
    OFFSET(stack_type, PERL_SI, si_type);
    NUMBER(offsets.context_size, sizeof(PERL_CONTEXT));
    OFFSET(context_statement, PERL_CONTEXT, blk_oldcop);
    OFFSET(context_return, PERL_CONTEXT, blk_sub.retop);
    OFFSET(context_previous_call, PERL_CONTEXT, blk_sub.old_cxsubix);
    OFFSET(context_sub, PERL_CONTEXT, blk_sub.cv);
    OFFSET(context_format, PERL_CONTEXT, blk_format.cv);
}

static void print_ops(void)
{
    const size_t bits = BIT_OF(OP, .op_type = 1);
    assert(bits % 64 == 0);
    assert(1U << (BIT_OF(OP, .op_opt = 1) - bits) == PERL_OP_TYPE + 1);
    assert(1U << (BIT_OF(OP, .op_moresib = 1) - bits) == PERL_OP_HAS_SIBLING);
    assert(1U << (BIT_OF(OP, .op_flags = OPf_KIDS) - bits) == PERL_OP_HAS_CHILDREN);
    NUMBER(offsets.op_bits, bits / 8);
    OFFSET(op_next, OP, op_next);
    OFFSET(op_sibling, OP, op_sibparent);
    OFFSET(op_function, OP, op_ppaddr);
    OFFSET(op_target, OP, op_targ);
    OFFSET(op_first_child, UNOP, op_first);
    OFFSET(statement_line, COP, cop_line);
    OFFSET(statement_serial, COP, cop_seq);
    NUMBER(enter_try, OP_ENTERTRY);
    NUMBER(offsets.next_statement, OP_NEXTSTATE);
    NUMBER(offsets.go_to, OP_GOTO);
    NUMBER(offsets.scope, OP_SCOPE);
    printf("    .offsets.leaving = {%d, %d, %d, %d},\n", OP_LEAVESUB, OP_LEAVESUBLV, OP_RETURN,
           OP_LEAVEEVAL);
}

static void print_values(void)
{
    OFFSET(value_flags, SV, sv_flags);
    OFFSET(glob_slots, SV, sv_u.svu_gp);
    OFFSET(slots_glob, GP, gp_egv);
    OFFSET(sub_flags, XPVCV, xcv_flags);
    OFFSET(sub_glob, XPVCV, xcv_gv_u);
    OFFSET(sub_package, XPVCV, xcv_stash);
    OFFSET(sub_root, XPVCV, xcv_root_u);
    OFFSET(glob_name, XPVGV, xiv_u.xivu_namehek);
    OFFSET(glob_package, XPVGV, xnv_u.xgv_stash);
    OFFSET(package_name, struct xpvhv_with_aux, xhv_aux.xhv_name_u);
    OFFSET(package_name_count, struct xpvhv_with_aux, xhv_aux.xhv_name_count);
}

int main(void)
{
    puts("{");
    NUMBER(version, PERL_VERSION);
#ifdef USE_ITHREADS
    NUMBER(has_threads, true);
    NUMBER(variables[PERL_OP], offsetof(PerlInterpreter, Iop));
    NUMBER(variables[PERL_STATEMENT], offsetof(PerlInterpreter, Icurcop));
    NUMBER(variables[PERL_STACK], offsetof(PerlInterpreter, Icurstackinfo));
    NUMBER(variables[PERL_HANDLER], offsetof(PerlInterpreter, Itop_env) - sizeof(Stat_t));
    OFFSET(statement_file, COP, cop_file);
#else
    OFFSET(statement_file, COP, cop_filegv);
#endif
    print_contexts();
    print_ops();
    print_values();
    puts("},");
}
