/* Shareable memory across fork: each side has a snapshot, and neighbours see no stale bytes. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/arena.h"
#include "common/util/macros.h"
#include "tests/unit/unit.h"

#define BYTES (256 * ICCL_KIB)

static bool holds(const char *memory, char value)
{
    return memory && memory[0] == value && memcmp(memory, memory + 1, BYTES - 1) == 0;
}

static char *make_block(char value)
{
    char *block = iccl_arena_allocate(BYTES);
    assert_non_null(block);
    return memset(block, value, BYTES);
}

/* What a neighbour would read; NULL if the block is not offered. */
static const char *as_neighbour(struct iccl_arena_view *view, const char *block)
{
    struct iccl_arena_place place;
    return iccl_arena_find(block, BYTES, &place) ? iccl_arena_look(view, getpid(), &place, BYTES)
                                                 : NULL;
}

struct child {
    pid_t pid;
    int go;
};

/* Once it is told to go on, the child checks that the block holds `value`, and overwrites it. */
static struct child fork_reader(char *block, char value)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        char byte;
        close(ends[1]);
        bool right = read(ends[0], &byte, 1) == 1 && holds(block, value);
        memset(block, -1, BYTES);
        _exit(!(right && iccl_arena_release(block)));
    }
    close(ends[0]);
    return (struct child){pid, ends[1]};
}

static void await(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

static void finish(struct child child)
{
    assert_int_equal(write(child.go, "", 1), 1);
    close(child.go);
    await(child.pid);
}

TEST(each_side_keeps_its_own_bytes)
{
    char *block = make_block(1);
    struct child first = fork_reader(block, 1);
    memset(block, 2, BYTES);
    struct child second = fork_reader(block, 2);
    memset(block, 3, BYTES);
    finish(first);
    finish(second);
    assert_true(holds(block, 3));
    assert_true(iccl_arena_release(block));
}

static void free_and_reuse(char *block, struct child child)
{
    assert_true(iccl_arena_release(block));
    char *next = make_block(2);
    finish(child);
    assert_true(holds(next, 2));
    assert_true(iccl_arena_release(next));
}

TEST(a_child_keeps_what_its_parent_frees)
{
    char *block = make_block(1);
    free_and_reuse(block, fork_reader(block, 1));
}

TEST(a_snapshot_needs_no_free_descriptor)
{
    char *block = make_block(1);
    int lowest[2];
    assert_int_equal(pipe(lowest), 0);
    close(lowest[0]);
    close(lowest[1]);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest[1] + 1, usual.rlim_max});
    struct child child = fork_reader(block, 1);
    setrlimit(RLIMIT_NOFILE, &usual);
    free_and_reuse(block, child);
}

TEST(neighbours_see_the_right_bytes_or_are_not_asked_to)
{
    struct iccl_arena_view view = {0}, late_view = {0};
    struct iccl_arena_place offered;
    char *old = make_block(1);
    assert_true(holds(as_neighbour(&view, old), 1));
    assert_true(iccl_arena_find(old, BYTES, &offered));
    struct child child = fork_reader(old, 1);

    char *new = make_block(3);
    assert_true(holds(as_neighbour(&view, new), 3));
    assert_true(holds(iccl_arena_look(&late_view, getpid(), &offered, BYTES), 1));
    memset(old, 2, BYTES);
    assert_null(as_neighbour(&view, old));

    finish(child);
    assert_true(iccl_arena_release(old) && iccl_arena_release(new));
    iccl_arena_view_release(&view);
    iccl_arena_view_release(&late_view);
}

TEST(a_child_shares_blocks_of_its_own)
{
    char *inherited = make_block(1);
    pid_t pid = fork();
    if (pid == 0) {
        struct iccl_arena_view view = {0};
        iccl_arena_release(inherited);
        char *own = iccl_arena_allocate(BYTES);
        _exit(!(own && holds(as_neighbour(&view, memset(own, 2, BYTES)), 2)));
    }
    await(pid);
    assert_true(holds(inherited, 1));
    assert_true(iccl_arena_release(inherited));
}

/* More rounds than the arena has blocks, while one child lives through all of them. */
TEST(memory_comes_back_when_the_children_have_gone)
{
    char *kept = make_block(1);
    struct child lasting = fork_reader(kept, 1);
    struct iccl_arena_place place;
    for (int round = 0; round < 300; round++) {
        char *block = make_block(2);
        assert_true(iccl_arena_find(block, BYTES, &place));
        struct child child = fork_reader(block, 2);
        assert_true(iccl_arena_release(block));
        finish(child);
    }
    struct stat file;
    assert_int_equal(fstat(place.file, &file), 0);
    assert_in_range(file.st_blocks * 512, 0, 4 * BYTES);
    finish(lasting);
    assert_true(iccl_arena_release(kept));
}

static atomic_bool stop;

/* Returns NULL unless a write was lost, or a neighbour was offered old bytes. */
static void *transfer(void *unused)
{
    struct iccl_arena_view view = {0};
    bool right = true;
    while (right && !stop) {
        char *block = iccl_arena_allocate(BYTES);
        for (char value = 1; block && value < 5; value++) {
            const char *seen = as_neighbour(&view, memset(block, value, BYTES));
            right &= holds(block, value) && (!seen || holds(seen, value));
        }
        iccl_arena_release(block);
    }
    iccl_arena_view_release(&view);
    return right ? unused : &stop;
}

TEST(a_fork_does_not_disturb_another_thread)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, transfer, NULL), 0);
    for (int round = 0; round < 200; round++) {
        pid_t pid = fork();
        if (pid == 0)
            _exit(0);
        await(pid);
    }
    stop = true;
    void *wrong;
    pthread_join(thread, &wrong);
    assert_null(wrong);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_side_keeps_its_own_bytes),
        cmocka_unit_test(a_child_keeps_what_its_parent_frees),
        cmocka_unit_test(neighbours_see_the_right_bytes_or_are_not_asked_to),
        cmocka_unit_test(a_child_shares_blocks_of_its_own),
        cmocka_unit_test(memory_comes_back_when_the_children_have_gone),
        cmocka_unit_test(a_fork_does_not_disturb_another_thread),
        cmocka_unit_test(a_snapshot_needs_no_free_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
