// Where the data in an input of the gopclntab target lies in its module.

#pragma once

#include "tests/support/image.h"

#define GO_DYNAMIC IMAGE_EH_FRAME_HDR
#define GO_DATA (GO_DYNAMIC + 2 * sizeof(Elf64_Dyn)) // Room for a relocation, and for moduledata.
#define GO_MODULEDATA (GO_DATA + sizeof(Elf64_Rela))
#define GO_TABLE (GO_MODULEDATA + 184)
