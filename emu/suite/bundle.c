#include "suite/bundle.h"

#include "store/blob.h"
#include "suite/case.h"

// Of members with one name the last counts, as when tar unpacks them.
static struct error *open_case_file(struct bundle *bundle)
{
    const struct tar_member *found = NULL;
    vector_each(member, &bundle->members) {
        if (!is_case_name(member->name))
            continue;
        if (found && strcmp(found->name, member->name) != 0)
            return error_new("a bundle holds one case, but this has %s and %s", found->name,
                             member->name);
        found = member;
    }
    if (!found)
        return error_new("a tar file, but not a bundle: it has no *.json file");
    bundle->case_file = tar_member_open(bundle->file, found);
    return NULL;
}

struct error *bundle_open(struct source *file, struct bundle **out)
{
    OWNED(bundle) struct bundle *bundle = NEW(struct bundle);
    bundle->file = file;
    TRY(tar_list(file, &bundle->members));
    TRY(error_wrap(open_case_file(bundle), "%s", file->name));
    *out = TAKE(bundle);
    return NULL;
}

void bundle_free(struct bundle *bundle)
{
    if (!bundle)
        return;
    source_free(bundle->case_file);
    tar_members_cleanup(&bundle->members);
    source_free(bundle->file);
    free(bundle);
}

struct error *bundle_get(struct bundle *bundle, const struct ref *ref, struct source **out)
{
    for (size_t i = bundle->members.count; i-- > 0;) {
        const struct tar_member *member = &bundle->members.items[i];
        if (strcmp(path_base(member->name), ref->hex) == 0)
            return blob_open_within(bundle->file->name, tar_member_open(bundle->file, member), ref,
                                    out);
    }
    return error_coded(ENOENT, "blob %s is missing from the bundle", ref->hex);
}
