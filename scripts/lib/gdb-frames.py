"""Run inside gdb, on a core: writes gdb's stacks to $FRAMES, a line per thread.

A line is the LWP and the frames, with tabs between.

Frames are spelt as in a case, so that the two can be compared as text. Nothing here comes from
corewind.
"""

import os
import re
import struct
import tempfile

import gdb

PT_LOAD = 1


def output_of(command):
    """Goes through a file, because gdb gives Python only text that is valid UTF-8."""
    with tempfile.NamedTemporaryFile() as file:
        gdb.execute(f"pipe {command} | cat >{file.name}")
        return os.fsdecode(file.read())


def link_base(path):
    """The ELF virtual address of the file's first byte."""
    path = os.environ["SYSROOT"] + path
    if not os.path.exists(path):  # A memfd, which holds a library linked at 0.
        return 0
    with open(path, "rb") as file:
        image = file.read()
    (table,) = struct.unpack_from("<Q", image, 0x20)
    entry_size, count = struct.unpack_from("<HH", image, 0x36)
    for index in range(count):
        kind, _, offset, address = struct.unpack_from("<IIQQ", image, table + index * entry_size)
        if kind == PT_LOAD:
            return address - offset
    raise gdb.GdbError(f"{path} has no loadable segment")


def file_mappings():
    """(start, end, path) for each entry of NT_FILE, in address order."""
    text = output_of("info proc mappings").replace(" (deleted)\n", "\n")
    rows = re.findall(r"^ *(0x\w+) +(0x\w+) +0x\w+ +0x\w+ +(/.*)$", text, re.MULTILINE)
    return [(int(start, 16), int(end, 16), path) for start, end, path in rows]


def vdso_range():
    """Starts where auxv says, and ends with the core's segment there."""
    auxv = output_of("info auxv")
    start = int(re.search(r"AT_SYSINFO_EHDR.* (0x\w+)", auxv)[1], 16)
    files = output_of("info files")
    return range(start, int(re.search(rf"0x0*{start:x} - (0x\w+) is load", files)[1], 16))


def spell(address, mappings, vdso):
    if address in vdso:
        return f"linux-vdso.1.so+{address - vdso.start:#x}"
    for start, end, path in mappings:
        if start <= address < end:
            base = min(start for start, _, other in mappings if other == path)
            name = os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")
            return f"{name}+{address - base + link_base(path):#x}"
    return f"?+{address:#x}"


def addresses():
    """Of the selected thread: exact for the leaf and after a signal, else return address - 1."""
    frame, exact = gdb.newest_frame(), True
    while frame:
        # gdb makes these two kinds up from debug information; they are not on the stack.
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield frame.pc() if exact else frame.pc() - 1
            exact = frame.type() == gdb.SIGTRAMP_FRAME
        frame = frame.older()


def main():
    gdb.execute("set backtrace past-main on")
    gdb.execute("set backtrace past-entry on")
    mappings, vdso = file_mappings(), vdso_range()
    with open(os.environ["FRAMES"], "w", encoding="utf-8") as output:
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            frames = [spell(address, mappings, vdso) for address in addresses()]
            print(thread.ptid[1], *frames, sep="\t", file=output)


main()
