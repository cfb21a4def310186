#include "pmix/mpi/program.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "common/util/macros.h"

static void *find_symbol(void *scope, const char *name)
{
    /* One that was loaded with RTLD_LOCAL, as Python does, is in no scope of ours. */
    static const char *const files[] = {"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"};
    void *symbol = dlsym(scope, name);
    for (size_t i = 0; i < ICCL_LENGTH(files) && !symbol; i++) {
        void *library = dlopen(files[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            symbol = dlsym(library, name);
            dlclose(library);
        }
    }
    return symbol;
}

void *iccl_program_mpi_symbol(const char *name)
{
    return find_symbol(RTLD_DEFAULT, name);
}

void *iccl_program_next_mpi_symbol(const char *name)
{
    return find_symbol(RTLD_NEXT, name);
}

/* The names of the executable's dynamic symbols, each with its NUL. */
struct names {
    const char *text;
    size_t bytes;
};

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers */
static int read_names(struct dl_phdr_info *program, size_t size, void *argument)
{
    (void)size;
    struct names *names = argument;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            /* On some processors the loader leaves these addresses relative. */
            ElfW(Addr) value = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRTAB)
                names->text =
                    (const char *)(value < program->dlpi_addr ? value + program->dlpi_addr : value);
            else if (entry->d_tag == DT_STRSZ)
                names->bytes = value;
        }
    }
    return 1; /* the executable comes first */
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* `whole` is false for any name that has `name` in it. */
static bool mentions(const char *name, bool whole)
{
    struct names names = {"", 0};
    dl_iterate_phdr(read_names, &names);
    return memmem(names.text, names.bytes, name, strlen(name) + whole) != NULL;
}

static bool has_init(void)
{
    return mentions("MPI_Init", true) || mentions("MPI_Init_thread", true);
}

bool iccl_program_expects_mpi(void)
{
    return mentions("MPI_", false) && !has_init();
}

bool iccl_program_must_start_mpi(void)
{
    Dl_info ours, first;
    bool reaches_ours = dladdr(read_names, &ours) &&
                        dladdr(dlsym(RTLD_DEFAULT, "MPI_Init"), &first) &&
                        first.dli_fbase == ours.dli_fbase;
    return !reaches_ours && has_init() && !mentions("MPI_Initialized", true);
}
