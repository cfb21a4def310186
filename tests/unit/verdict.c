/* Whom the all-pairs mode blames for a matrix of bandwidths. */
#include <math.h>
#include <string.h>

#include "tests/unit/unit.h"
#include "tools/bench/verdict.h"

#define ENDS_MAX 8

/* `rows` has a digit of GB/s for each link, '-' for none, and a space after each row. */
static void expect(const char *rows, double threshold, const char *findings)
{
    static const char *const names[ENDS_MAX] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    double bandwidth[ENDS_MAX * ENDS_MAX], *next = bandwidth;
    struct iccl_bench_links links = {(int)strcspn(rows, " "), names, bandwidth};
    for (; *rows; rows++)
        if (*rows != ' ')
            *next++ = *rows == '-' ? NAN : *rows - '0';
    json_t *verdict =
        iccl_verdict_make(&links, threshold > 0 ? threshold : iccl_verdict_threshold(&links));
    json_t *wanted = json_loads(findings, 0, NULL), *found = json_object_get(verdict, "findings");
    if (!json_equal(wanted, found))
        fail_msg("wanted %s, found %s", findings, json_dumps(found, 0));
    json_decref(wanted);
    json_decref(verdict);
}

static void an_even_network_has_no_findings(void **state)
{
    (void)state;
    expect("-98 7-9 86-", 0, "[]");
    expect("-98 7-9 86-", 6, "[]");
}

static void a_slow_node_is_named_though_it_spoils_most_links(void **state)
{
    (void)state;
    expect("-19 2-1 91-", 0,
           "[\"b is slow: it sends and receives at 2 GB/s or less on every link\"]");
    expect("-911 9-11 11-1 111-", 0,
           "[\"c is slow: it sends and receives at 1 GB/s or less on every link\","
           " \"d is slow: it sends and receives at 1 GB/s or less on every link\"]");
}

static void directions_and_links_are_told_apart(void **state)
{
    (void)state;
    expect("-999 9-93 99-9 111-", 0,
           "[\"d is slow: it sends at 1 GB/s or less on every link\", \"The link from b to d is "
           "slow: 3 GB/s\"]");
    expect("-9 1-", 0, "[\"The link from b to a is slow: 1 GB/s\"]");
}

static void ranks_of_one_node_have_no_link(void **state)
{
    (void)state;
    expect("--91 --91 99-- 99--", 0,
           "[\"d is slow: it receives at 1 GB/s or less on every link\"]");
}

static void nobody_is_blamed_if_all_are_slow(void **state)
{
    (void)state;
    expect("-23 2-2 32-", 5, "[\"Every link is slow: the best has 3 GB/s\"]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_network_has_no_findings),
        cmocka_unit_test(a_slow_node_is_named_though_it_spoils_most_links),
        cmocka_unit_test(directions_and_links_are_told_apart),
        cmocka_unit_test(ranks_of_one_node_have_no_link),
        cmocka_unit_test(nobody_is_blamed_if_all_are_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
