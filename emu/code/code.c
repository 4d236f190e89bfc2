#include "code/code.h"

#include "code/references.h"
#include "module/symbols.h"

#define MAX_PADDING 4096

struct error *code_new(struct module *module, struct code **out)
{
    OWNED(code) struct code *code = NEW(struct code);
    code->module = module;
    code->arch = module->file->arch;
    code->decoded.value_size = sizeof(struct instruction);
    module_instruction_ranges(module, &code->ranges);
    TRY(decoder_new(code->arch, &code->decoder));
    *out = TAKE(code);
    return NULL;
}

void code_free(struct code *code)
{
    if (!code)
        return;
    references_free(code->references);
    hash_map_cleanup(&code->decoded);
    decoder_free(code->decoder);
    free(code->ranges.items);
    free(code);
}

bool code_is_absent(const struct code *code, uint64_t address)
{
    return failed(elf_file_view(code->module->file, address, 1, &(struct reader){0}));
}

// As much as there is of the longest instruction.
static struct reader bytes_at(const struct code *code, uint64_t address)
{
    const size_t rank = vector_rank(&code->ranges, address);
    const uint64_t end = rank ? code->ranges.items[rank - 1].end : 0;
    struct reader bytes = {0};
    uint64_t size = address < end ? smaller(MAX_INSTRUCTION_SIZE, end - address) : 0;
    while (size > 0 && failed(elf_file_view(code->module->file, address, size, &bytes)))
        size = code_is_absent(code, address) ? 0 : size - 1;
    return bytes;
}

const struct instruction *code_at(struct code *code, uint64_t address)
{
    struct instruction *instruction = hash_map_insert(&code->decoded, &address, sizeof address);
    if (instruction->address != address || address == 0) {
        const struct reader bytes = bytes_at(code, address);
        if (bytes.size == 0 || !decoder_decode(code->decoder, bytes, instruction))
            *instruction = (struct instruction){.address = address};
    }
    return instruction->size ? instruction : NULL;
}

char *code_text(struct code *code, uint64_t address)
{
    return decoder_text(code->decoder, bytes_at(code, address));
}

void code_forget(struct code *code)
{
    hash_map_cleanup(&code->decoded);
}

uint64_t code_skip_padding(struct code *code, uint64_t address)
{
    const uint64_t limit = address + MAX_PADDING;
    for (const struct instruction *instruction;
         address < limit && (instruction = code_at(code, address)) && instruction->is_padding;)
        address = instruction_end(instruction);
    return address;
}

bool code_named_function(struct code *code, uint64_t address, struct named_function *out)
{
    struct symbol symbol;
    *out = (struct named_function){0};
    if (code->find_described && code->find_described(code->context, address, &out->range))
        return true;
    if (!module_symbol_at(code->module, address, &symbol))
        return false;
    *out = (struct named_function){symbol.range, strstr(symbol.name, ".cold") != NULL};
    return true;
}
