// Call frame information: a byte of choices, and then what an image has from IMAGE_EH_FRAME_HDR on.

#include "table/popped.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/image.h"

static struct module *module_with(uint8_t choices, struct reader content)
{
    const enum function_place place = choices & CHOICE_DEBUG_FRAME ? IN_DEBUG_FRAME : IN_EH_FRAME;
    struct buffer image = image_build(&(struct image_spec){
        chosen_arch(choices),
        {{IMAGE_TEXT, 16, .place = place}},
        .lacks_header = choices & (CHOICE_NO_HEADER | CHOICE_DEBUG_FRAME),
        .lacks_sections =
            (choices & (CHOICE_NO_SECTIONS | CHOICE_DEBUG_FRAME)) == CHOICE_NO_SECTIONS,
    });
    if (content.size > 0)
        memcpy(image.items + IMAGE_EH_FRAME_HDR, content.bytes, content.size);

    struct module *module = image_open(image);
    GElf_Phdr *header = (GElf_Phdr *)elf_file_segment(module->file, PT_GNU_EH_FRAME);
    GElf_Shdr *section = (GElf_Shdr *)elf_file_section(
        module->file, place == IN_DEBUG_FRAME ? ".debug_frame" : ".eh_frame");
    if (header)
        header->p_filesz = IMAGE_EH_FRAME - IMAGE_EH_FRAME_HDR;
    if (section) {
        section->sh_offset = IMAGE_EH_FRAME;
        section->sh_size =
            larger(IMAGE_EH_FRAME_HDR + content.size, IMAGE_EH_FRAME) - IMAGE_EH_FRAME;
    }
    return module;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size, 0);
    const uint8_t choices = read_u8(&input);
    OWNED(module)
    struct module *module = module_with(
        choices, read_part(&input, smaller(reader_left(&input), IMAGE_TEXT - IMAGE_EH_FRAME_HDR)));
    OWNED(table) struct table *table = table_new(module);
    require_sound_table(module, table);
    OWNED(epilogues) struct epilogues epilogues = {0};
    require(popped_at(&epilogues, table, IMAGE_TEXT + 8).count <= MAX_SAVED);

    // A header's table is searched in place, so nothing sees whether it is out of order.
    if (!elf_file_segment(module->file, PT_GNU_EH_FRAME))
        assert_pages_equal_whole_table(module);
    return 0;
}
