#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/report/folder.h"

static bool complain(const struct output *output)
{
    warnx("cannot write %s: %s; --output names another folder", output->path, strerror(errno));
    return false;
}

bool output_begin(struct output *output, const char *folder, const char *name)
{
    snprintf(output->path, sizeof output->path, "%s/%s", folder, name);
    snprintf(output->draft, sizeof output->draft, "%s.%d~", output->path, getpid());
    output->stream = fopen(output->draft, "wxe");
    return output->stream || complain(output);
}

bool output_end(struct output *output)
{
    bool failed = ferror(output->stream);
    if (fclose(output->stream) == 0 && !failed && rename(output->draft, output->path) == 0)
        return true;
    complain(output);
    unlink(output->draft);
    return false;
}
