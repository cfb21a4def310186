/* Devices, their memory, and the counters. */
#include "tests/standins/machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CAPACITY ((size_t)1 << 36)

/* Device memory has an address that faults, and its contents lie elsewhere. */
struct block {
    struct block *next;
    enum memory kind;
    int device;
    char *address, *contents;
    size_t bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *blocks;
static atomic_size_t counters[STANDIN_COUNTERS];
static char bus_ids[MOST_DEVICES][32];
static int numbers[MOST_DEVICES];
static int visible;
static _Thread_local int current;

void die(const char *what)
{
    fprintf(stderr, "%s stand-in: %s\n", vendor_name, what);
    abort();
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        die("out of memory");
    return memory;
}

void standin_add(enum standin_counter counter, size_t amount)
{
    counters[counter] += amount;
}

size_t standin_count(enum standin_counter counter)
{
    return counters[counter];
}

__attribute__((destructor)) static void report(void)
{
    const char *path = getenv("STANDIN_REPORT");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file)
        return;
    fprintf(file,
            "vendor=%s to_device=%zu to_host=%zu on_device=%zu synchronisations=%zu queries=%zu "
            "pinned=%zu sent=%zu kernels=%zu communicators=%zu contexts=%zu\n",
            vendor_name, standin_count(STANDIN_TO_DEVICE), standin_count(STANDIN_TO_HOST),
            standin_count(STANDIN_ON_DEVICE), standin_count(STANDIN_SYNCHRONISATIONS),
            standin_count(STANDIN_QUERIES), standin_count(STANDIN_PINNED),
            standin_count(STANDIN_SENT), standin_count(STANDIN_KERNELS),
            standin_count(STANDIN_COMMUNICATORS), standin_count(STANDIN_CONTEXTS));
    fclose(file);
}

int standin_setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : fallback;
}

/* As in CUDA, the list ends at the first entry that is not a device. */
static void narrow(const char *list)
{
    int before[MOST_DEVICES], available = visible;
    memcpy(before, numbers, sizeof before);
    for (visible = 0; visible < available; visible++) {
        char *end;
        long index = strtol(list, &end, 10);
        if (end == list || index < 0 || index >= available)
            break;
        numbers[visible] = before[index];
        list = end + (*end == ',');
    }
}

static void discover(void)
{
    const char *given = getenv("STANDIN_BUS_IDS");
    visible = standin_setting("STANDIN_DEVICES", 1);
    if (visible < 0 || visible > MOST_DEVICES)
        die("STANDIN_DEVICES is out of range");
    for (int i = 0; i < visible; i++) {
        int length = given ? (int)strcspn(given, ",") : 0;
        numbers[i] = i;
        if (length) {
            snprintf(bus_ids[i], sizeof *bus_ids, "%.*s", length, given);
            given += length + (given[length] == ',');
        } else {
            snprintf(bus_ids[i], sizeof *bus_ids, "%04X:%02X:00.0", vendor_number,
                     0x1a + (getenv("STANDIN_MIG") ? 0 : i));
        }
    }
    for (const char *const *name = visible_variables; *name; name++) {
        const char *list = getenv(*name);
        if (list)
            narrow(list);
        if (list && strcmp(*name, "ROCR_VISIBLE_DEVICES") != 0)
            break;
    }
}

int device_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    return visible;
}

const char *standin_bus_id(int device)
{
    return device >= 0 && device < device_count() ? bus_ids[numbers[device]] : NULL;
}

int standin_device_number(int device)
{
    return standin_bus_id(device) ? numbers[device] : -1;
}

bool device_select(int device)
{
    if (!standin_bus_id(device))
        return false;
    static atomic_bool selected[MOST_DEVICES];
    standin_add(STANDIN_CONTEXTS, !atomic_exchange(&selected[device], true));
    current = device;
    return true;
}

bool standin_select_device(int device)
{
    return device_select(device);
}

int standin_current_device(void)
{
    return current;
}

void *memory_allocate(enum memory kind, size_t bytes)
{
    struct block *block = malloc(sizeof *block);
    void *contents = NULL;
    if (!block || !bytes || bytes > CAPACITY || posix_memalign(&contents, 256, bytes) != 0) {
        free(block);
        return NULL;
    }
    memset(contents, 0xdb, bytes < 65536 ? bytes : 65536);
    *block = (struct block){NULL, kind, current, contents, contents, bytes};
    if (kind == PINNED)
        standin_add(STANDIN_PINNED, bytes);
    else if (kind == DEVICE)
        block->address = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block->address == MAP_FAILED)
        die("out of addresses");
    pthread_mutex_lock(&lock);
    block->next = blocks;
    blocks = block;
    pthread_mutex_unlock(&lock);
    return block->address;
}

/* Like the real ones, it waits for all of the device's streams. */
bool memory_release(enum memory kind, void *pointer)
{
    if (!pointer)
        return true;
    synchronize_to_free();
    pthread_mutex_lock(&lock);
    struct block **link = &blocks;
    while (*link && ((*link)->address != pointer || ((*link)->kind == PINNED) != (kind == PINNED)))
        link = &(*link)->next;
    struct block *block = *link;
    if (block)
        *link = block->next;
    pthread_mutex_unlock(&lock);
    if (!block)
        return false;
    if (block->kind == DEVICE)
        munmap(block->address, block->bytes);
    free(block->contents);
    free(block);
    return true;
}

static struct block find(const void *pointer, size_t bytes)
{
    struct block found = {.kind = PLAIN};
    pthread_mutex_lock(&lock);
    for (const struct block *block = blocks; block && found.kind == PLAIN; block = block->next)
        if ((uintptr_t)pointer - (uintptr_t)block->address < block->bytes)
            found = *block;
    pthread_mutex_unlock(&lock);
    if (found.kind != PLAIN && bytes > found.bytes - ((const char *)pointer - found.address))
        die("an access runs past the end of its allocation");
    return found;
}

enum memory memory_kind(const void *pointer)
{
    return find(pointer, 0).kind;
}

int standin_memory_device(const void *pointer)
{
    struct block block = find(pointer, 0);
    return block.kind >= DEVICE ? block.device : -1;
}

bool standin_is_pinned(const void *pointer)
{
    return memory_kind(pointer) == PINNED;
}

void *standin_reach(const void *pointer, size_t bytes)
{
    struct block block = find(pointer, bytes);
    return block.kind >= DEVICE ? block.contents + ((const char *)pointer - block.address) : NULL;
}

struct copy {
    void *to;
    const void *from;
    size_t bytes;
    char snapshot[];
};

static void run_copy(void *argument)
{
    struct copy *copy = argument;
    void *to = standin_reach(copy->to, copy->bytes), *from = standin_reach(copy->from, copy->bytes);
    memmove(to ? to : copy->to, from ? from : copy->from, copy->bytes);
    free(copy);
}

static void *clone_copy(const void *argument)
{
    return memcpy(allocate(sizeof(struct copy)), argument, sizeof(struct copy));
}

static bool fits(enum memory kind, bool on_device)
{
    return kind == MANAGED || (kind == DEVICE) == on_device;
}

/* Only pinned memory makes a copy asynchronous: plain memory is read at once, or waited for. */
int memory_copy(void *to, bool to_device, const void *from, bool from_device, size_t bytes,
                void *stream)
{
    if (!bytes)
        return 0;
    enum memory target = find(to, bytes).kind, source = find(from, bytes).kind;
    if (!fits(target, to_device) || !fits(source, from_device))
        return INVALID_VALUE;
    const bool runs = !standin_captures(stream), reads_now = runs && source == PLAIN;
    struct copy *copy = malloc(sizeof *copy + (reads_now ? bytes : 0));
    if (!copy)
        die("out of memory");
    *copy = (struct copy){to, from, bytes};
    if (reads_now)
        copy->from = memcpy(copy->snapshot, from, bytes);
    if (to_device || from_device)
        standin_add(!to_device    ? STANDIN_TO_HOST
                    : from_device ? STANDIN_ON_DEVICE
                                  : STANDIN_TO_DEVICE,
                    bytes);
    int status = standin_enqueue(stream, (struct standin_work){run_copy, copy, clone_copy, free});
    return !status && runs && target == PLAIN ? stream_synchronize(stream) : status;
}
