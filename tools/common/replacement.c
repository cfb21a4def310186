#include "tools/common/replacement.h"

#include <errno.h>
#include <unistd.h>

#include "tools/common/heap.h"

bool replacement_begin(struct replacement *file, const char *path)
{
    file->path = path;
    file->draft = lasting_text("%s.%d.part", path, (int)getpid());
    file->stream = fopen(file->draft, "wxe");
    return file->stream;
}

bool replacement_end(struct replacement *file)
{
    bool written = !ferror(file->stream);
    if (fclose(file->stream) == 0 && written && rename(file->draft, file->path) == 0)
        return true;
    int cause = errno;
    unlink(file->draft);
    errno = cause;
    return false;
}
