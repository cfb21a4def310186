/* Who gets which device and adapter, and what the infos then tell. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/topology/access.h"
#include "devices/topology/numa.h"
#include "lib/peer_info.h"
#include "tests/unit/unit.h"

enum { MOST = 8 };

/* A word for each rank, with a letter for each GPU that it sees; '-' is a CPU rank. */
static int read_assignments(const char *views, struct iccl_gpu_assignment *assignments)
{
    static iccl_pci visible[MOST][MOST];
    int count = 0;
    for (; *views; views += *views == ' ', count++) {
        struct iccl_gpu_assignment *assignment = &assignments[count];
        *assignment = (struct iccl_gpu_assignment){.visible = visible[count], .index = -1};
        for (; *views && *views != ' '; views++) {
            if (*views == '!') /* `devlist` names the GPU before it */
                assignment->index = assignment->visible_count - 1;
            else if (*views != '-')
                visible[count][assignment->visible_count++] = (unsigned char)*views;
        }
    }
    return count;
}

static const char *assign(const char *views)
{
    static char taken[MOST + 1];
    struct iccl_gpu_assignment assignments[MOST];
    int count = read_assignments(views, assignments);
    assert_int_equal(iccl_gpus_assign(assignments, count), infinicclSuccess);
    memset(taken, 0, sizeof taken);
    for (int i = 0; i < count; i++)
        taken[i] =
            (char)(assignments[i].index < 0 ? '-' : assignments[i].visible[assignments[i].index]);
    return taken;
}

TEST(every_gpu_mode_of_slurm)
{
    assert_string_equal(assign("abcd abcd abcd abcd"), "abcd");
    assert_string_equal(assign("c a d b"), "cadb");
    assert_string_equal(assign("ab cd"), "ac");
    assert_string_equal(assign("ab cd ab cd"), "acbd");
    assert_string_equal(assign("ab ab ab ab ab"), "ababa");
    assert_string_equal(assign("- ab - ab"), "-a-b");
    assert_string_equal(assign("ab a"), "ba");
    assert_string_equal(assign("bc ab ab"), "cab");
    assert_string_equal(assign("a!b a!b ab"), "aab");
}

/* By Hall's theorem, the most GPUs that can be in use is this minimum over sets of ranks. */
static int most_in_use(const unsigned *masks, int count)
{
    int most = count;
    for (unsigned set = 0; set < 1U << count; set++) {
        unsigned seen = 0;
        for (int i = 0; i < count; i++)
            seen |= set >> i & 1 ? masks[i] : 0;
        int bound = count - __builtin_popcount(set) + __builtin_popcount(seen);
        most = bound < most ? bound : most;
    }
    return most;
}

TEST(no_gpu_is_shared_that_need_not_be)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char views[MOST * (MOST + 1) + 1] = "", *at = views;
        unsigned masks[MOST] = {0}, used = 0;
        int count = 1 + rand_r(&seed) % MOST;
        for (int i = 0; i < count; i++, *at++ = ' ') {
            for (int picks = 1 + rand_r(&seed) % 3; picks; picks--) {
                int gpu = rand_r(&seed) % MOST;
                if (!(masks[i] >> gpu & 1))
                    *at++ = (char)('a' + gpu);
                masks[i] |= 1U << gpu;
            }
        }
        for (const char *taken = assign(views); *taken; taken++)
            used |= 1U << ((unsigned)(*taken - 'a') % 32);
        if (__builtin_popcount(used) != most_in_use(masks, count))
            fail_msg("'%s' gave %s", views, assign(views));
    }
}

static struct iccl_member members[MOST];

/* Each rank has the GPU that falls to it. `nodes` has a letter for each. */
static struct iccl_team *team_of(const char *views, const char *nodes)
{
    static struct iccl_team team;
    static const struct iccl_member *table[MOST];
    for (int i = 0; i < MOST; i++)
        table[i] = &members[i];
    struct iccl_gpu_assignment assignments[MOST];
    team = (struct iccl_team){.size = read_assignments(views, assignments), .members = table};
    iccl_gpus_assign(assignments, team.size);
    for (int i = 0; i < team.size; i++)
        members[i] = (struct iccl_member){
            .node = {nodes[i]},
            .vendor = assignments[i].visible_count ? ICCL_DEVICE_NVIDIA : ICCL_DEVICE_CPU,
            .device_index = assignments[i].index,
            .visible_count = assignments[i].visible_count,
            .visible = assignments[i].visible,
            .adapters = ""};
    return &team;
}

/* The two ranks as two digits, or -1. */
static int find(bool (*query)(const struct iccl_team *, enum iccl_device_id, int[2]),
                struct iccl_team *team, enum iccl_device_id vendor)
{
    int pair[2];
    assert_int_equal(iccl_team_study(team), infinicclSuccess);
    return query(team, vendor, pair) ? 10 * pair[0] + pair[1] : -1;
}

TEST(sharing_needs_one_node_and_one_vendor)
{
    assert_int_equal(find(iccl_team_find_sharing, team_of("a a - -", "xyxx"), ICCL_DEVICE_AUTO),
                     -1);
    struct iccl_team *team = team_of("a a b a", "xyyy");
    assert_int_equal(find(iccl_team_find_sharing, team, ICCL_DEVICE_AUTO), 13);
    assert_int_equal(find(iccl_team_find_sharing, team, ICCL_DEVICE_NVIDIA), 13);
    assert_int_equal(find(iccl_team_find_sharing, team, ICCL_DEVICE_AMD), -1);
    team = team_of("a a", "xx");
    members[1].vendor = ICCL_DEVICE_AMD;
    assert_int_equal(find(iccl_team_find_sharing, team, ICCL_DEVICE_AUTO), -1);
}

static int find_hidden(const char *views, const char *nodes, uint64_t first, uint64_t second)
{
    struct iccl_team *team = team_of(views, nodes);
    members[0].device_files = first;
    members[1].device_files = second;
    return find(iccl_team_find_hidden, team, ICCL_DEVICE_AUTO);
}

TEST(a_cgroup_hides_a_gpu_and_a_variable_does_not)
{
    assert_int_equal(find_hidden("a b", "xx", 3, 3), -1);
    assert_int_equal(find_hidden("a b", "xx", 1, 2), 1);
    assert_int_equal(find_hidden("a b", "xy", 1, 2), -1);
    assert_int_equal(find_hidden("ab b", "xx", 3, 2), 10);
    assert_int_equal(find_hidden("abc ab", "xx", 7, 3), -1);
}

static const char *share_of(const struct iccl_team *team, int rank)
{
    static char share[ICCL_SHARE_MAX];
    iccl_team_adapters(team, rank, share);
    return share;
}

TEST(equally_near_adapters_are_dealt_out)
{
    struct iccl_team *team = team_of("- - - - - - - -", "xxxxxxyy");
    static const char *const near[] = {"p,q", "r,s,t,u", "p,q", "r,s,t,u", "p,q", "", "p,q,r", "s"};
    static const char *const shares[] = {"p", "r,t", "q", "s,u", "p", "", "p,q", "s"};
    for (int i = 0; i < MOST; i++)
        members[i].adapters = near[i];
    for (int i = 0; i < MOST; i++)
        assert_string_equal(share_of(team, i), shares[i]);
}

TEST(a_info_is_small_and_only_a_whole_one_is_read)
{
    team_of("abcdefgh", "x");
    struct iccl_peer_info sent = {members[0], true, "A=b\n"}, got = {0};
    strcpy(sent.member.bus_id, "0000:07:00.0");
    sent.member.adapters = "mlx5_0:1";
    sent.member.numa = 3;
    CPU_SET(255, &sent.member.cpus);
    struct iccl_blob blob;
    assert_int_equal(iccl_peer_info_write(&sent, &blob), infinicclSuccess);
    assert_true(blob.bytes < 200 && iccl_peer_info_read(blob, &got));
    assert_true(got.unplaced && got.member.numa == 3 && got.member.visible[7] == 'h');
    assert_true(CPU_EQUAL(&got.member.cpus, &sent.member.cpus));
    assert_string_equal(got.member.bus_id, sent.member.bus_id);
    assert_string_equal(got.member.adapters, sent.member.adapters);
    assert_string_equal(got.settings, sent.settings);
    for (size_t bytes = 0; bytes < blob.bytes; bytes++)
        assert_false(iccl_peer_info_read((struct iccl_blob){blob.data, bytes}, &got));
    ++*(uint32_t *)blob.data;
    assert_false(iccl_peer_info_read(blob, &got));
    free((void *)blob.data);
}

static char folder[] = "/tmp/iccl-placement-XXXXXX";

/* Makes the folders on the way. */
static void put(const char *name, const char *file, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", name, file);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *stream = fopen(path, "w");
    assert_non_null(stream);
    fprintf(stream, "%s\n", text); /* NOLINT(*NonNull*): a failed assertion does not return */
    fclose(stream);
}

static void put_port(const char *name, const char *device, const char *state, const char *rate,
                     const char *layer)
{
    char link[64], target[64];
    put(name, "ports/1/state", state);
    put(name, "ports/1/rate", rate);
    put(name, "ports/1/link_layer", layer);
    put(device, "class", "");
    snprintf(link, sizeof link, "%s/device", name);
    snprintf(target, sizeof target, "../%s", device);
    assert_int_equal(symlink(target, link), 0);
}

TEST(only_active_ports_of_the_best_kind_count)
{
    put_port("mlx5_0", "0000:0b:00.0", "4: ACTIVE", "400 Gb/sec (4X NDR)", "Ethernet");
    put_port("mlx5_1", "0000:0c:00.0", "4: ACTIVE", "200 Gb/sec (4X HDR)", "InfiniBand");
    put_port("mlx5_2", "0000:0d:00.0", "1: DOWN", "200 Gb/sec (4X HDR)", "InfiniBand");
    put_port("mlx5_3", "0000:0e:00.0", "4: ACTIVE", "100 Gb/sec (4X EDR)", "InfiniBand");
    put_port("mlx5_4", "0001:0f:02.1", "4: ACTIVE", "200 Gb/sec (4X HDR)", "InfiniBand");
    put_port("soft0", "virtual", "4: ACTIVE", "800 Gb/sec", "InfiniBand");
    struct iccl_settings settings;
    struct iccl_adapters adapters;
    iccl_settings_default(&settings);
    iccl_adapters_list(folder, &settings, &adapters);
    assert_int_equal(adapters.count, 2);
    assert_string_equal(adapters.list[0].name, "mlx5_1:1");
    assert_int_equal(adapters.list[1].address, 0x10f11);
    strcpy(settings.net, "^mlx5_1,mlx5_4");
    iccl_adapters_list(folder, &settings, &adapters);
    assert_int_equal(adapters.count, 1);
    assert_string_equal(adapters.list[0].name, "mlx5_3:1");
}

TEST(device_files_count_if_they_can_be_used)
{
    put("dev", "nvidia0", "");
    put("dev", "nvidia10", "");
    put("dev", "nvidiactl", "");
    put("dev", "dri/renderD129", "");
    assert_int_equal(symlink("nowhere", "dev/nvidia1"), 0);
    assert_int_equal(iccl_access_survey("dev", ICCL_DEVICE_NVIDIA), 1 | 1 << 10);
    assert_int_equal(iccl_access_survey("dev", ICCL_DEVICE_AMD), 2);
    assert_int_equal(iccl_access_survey("dev", ICCL_DEVICE_CPU), 0);
}

TEST(a_numa_node_holds_all_of_a_ranks_cpus)
{
    put("numa", "node0/cpu0", "");
    put("numa", "node12/cpu1", "");
    put("numa", "node12/cpu130", "");
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    CPU_SET(130, &cpus);
    assert_int_equal(iccl_numa_find("numa", &cpus), 12);
    CPU_SET(0, &cpus);
    assert_int_equal(iccl_numa_find("numa", &cpus), -1);
}

static int enter_folder(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_folder(void **state)
{
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gpu_mode_of_slurm),
        cmocka_unit_test(no_gpu_is_shared_that_need_not_be),
        cmocka_unit_test(sharing_needs_one_node_and_one_vendor),
        cmocka_unit_test(a_cgroup_hides_a_gpu_and_a_variable_does_not),
        cmocka_unit_test(equally_near_adapters_are_dealt_out),
        cmocka_unit_test(a_info_is_small_and_only_a_whole_one_is_read),
        cmocka_unit_test(only_active_ports_of_the_best_kind_count),
        cmocka_unit_test(device_files_count_if_they_can_be_used),
        cmocka_unit_test(a_numa_node_holds_all_of_a_ranks_cpus),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
