#include "code/decoder.h"

#include <capstone/capstone.h>

#include "base/lazy.h"

#define STRING_(text) #text
#define STRING(text) STRING_(text)

#define CAPSTONE_FUNCTIONS(FUNCTION) \
    FUNCTION(cs_close)               \
    FUNCTION(cs_disasm_iter)         \
    FUNCTION(cs_free)                \
    FUNCTION(cs_malloc)              \
    FUNCTION(cs_open)                \
    FUNCTION(cs_option)

struct capstone {
    CAPSTONE_FUNCTIONS(LAZY_MEMBER)
};

struct decoder {
    const struct arch *arch;
    struct capstone capstone;
    csh handle;
    cs_insn *decoded;
};

struct error *decoder_new(const struct arch *arch, struct decoder **out)
{
#define ENTRY(function) LAZY_ENTRY(struct capstone, function)
    static const struct lazy_function functions[] = {CAPSTONE_FUNCTIONS(ENTRY)};
#undef ENTRY
    OWNED(decoder) struct decoder *decoder = NEW(struct decoder);
    decoder->arch = arch;
    struct capstone *capstone = &decoder->capstone;
    TRY(lazy_load("libcapstone.so." STRING(CS_API_MAJOR), "libcapstone" STRING(CS_API_MAJOR),
                  functions, COUNT_OF(functions), capstone));
    const bool is_amd64 = arch->id == ARCH_AMD64;
    if (capstone->cs_open(is_amd64 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_amd64 ? CS_MODE_64 : 0,
                          &decoder->handle) != CS_ERR_OK)
        return error_new("Capstone was built without %s", arch->name);
    capstone->cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->decoded = capstone->cs_malloc(decoder->handle);
    *out = TAKE(decoder);
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->decoded) {
        decoder->capstone.cs_free(decoder->decoded, 1);
        decoder->capstone.cs_close(&decoder->handle);
    }
    free(decoder);
}

static bool disassemble(struct decoder *decoder, struct reader code)
{
    uint64_t address = reader_where(&code);
    size_t size = reader_left(&code);
    const uint8_t *bytes = read_bytes(&code, size);
    return decoder->capstone.cs_disasm_iter(decoder->handle, &bytes, &size, &address,
                                            decoder->decoded);
}

bool decoder_decode(struct decoder *decoder, struct reader code, struct instruction *out)
{
    *out = (struct instruction){.address = reader_where(&code)};
    if (decoder->arch->id == ARCH_ARM64) {
        const uint32_t word = read_u32(&code);
        out->size = 4;
        const uint32_t kind = word >> 21 & 7;
        if ((word & 0xfc000000) == 0x94000000)
            out->flow = FLOW_CALL;
        else if ((word & 0xfe1f0000) == 0xd61f0000)
            out->flow = kind == 0 ? FLOW_JUMP : kind == 1 ? FLOW_CALL : FLOW_RETURN;
        else if (word == 0xd4000001)
            out->flow = FLOW_SYSCALL;
        out->is_indirect = (word & 0xfe1f0000) == 0xd61f0000;
        return !code.overrun;
    }
    if (!disassemble(decoder, code))
        return false;
    const cs_insn *decoded = decoder->decoded;
    out->size = (uint8_t)decoded->size;
    out->flow = decoded->id == X86_INS_CALL      ? FLOW_CALL
                : decoded->id == X86_INS_RET     ? FLOW_RETURN
                : decoded->id == X86_INS_JMP     ? FLOW_JUMP
                : decoded->id == X86_INS_SYSCALL ? FLOW_SYSCALL
                                                 : FLOW_NEXT;
    out->is_indirect = (out->flow == FLOW_JUMP || out->flow == FLOW_CALL) &&
                       decoded->detail->x86.operands[0].type != X86_OP_IMM;
    return true;
}

char *decoder_text(struct decoder *decoder, struct reader code)
{
    if (!disassemble(decoder, code))
        return copy_text("(not decoded)");
    const cs_insn *decoded = decoder->decoded;
    return format("%s%s%s", decoded->mnemonic, decoded->op_str[0] ? " " : "", decoded->op_str);
}
