// What users call the options that a message may point them to.

#pragma once

struct option_names {
    const char *exe;
    const char *sysroot;
    const char *module_dir;
    const char *debuginfod;
    const char *store;
};

// NULL stands for the flags of the command line.
static inline const struct option_names *option_names_or_flags(const struct option_names *names)
{
    static const struct option_names flags = {"--exe", "--sysroot", "--module-dir", "--debuginfod",
                                              "--store"};
    return names ?: &flags;
}
