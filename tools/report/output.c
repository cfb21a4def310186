#include <err.h>
#include <errno.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/folder.h"

static bool complain(const struct replacement *output)
{
    warnx("cannot write %s: %s; --output names another folder", output->path, strerror(errno));
    return false;
}

bool output_begin(struct replacement *output, const char *folder, const char *name)
{
    return replacement_begin(output, lasting_text("%s/%s", folder, name)) || complain(output);
}

bool output_end(struct replacement *output)
{
    return replacement_end(output) || complain(output);
}
