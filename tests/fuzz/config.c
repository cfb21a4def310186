/* The reader of cluster.yaml, and the node's reader of the plan, which a user can forge. */
#include <string.h>

#include "common/config/plan.h"
#include "common/config/reader.h"
#include "common/config/rules.h"
#include "tests/fuzz/fuzz.h"

static const char *const samples[] = {
    "nodes:\n- ip: n[08-11,3]x[1-2], a\n  slots: '2'\n",
    "common_dir: ~/p\ncommon_user: u\ninstall_dir: i\ncmake_flags: -DA=1\nlauncher_script: s\n"
    "backend_args: {--mca: [pml ucx], -x: A=b, -q: }\nnodes: [{ip: 10.0.0.1, type: cpu}]\n",
    "d: &d {slots: 2, backend_env: &e {PATH: $A/b}}\nbackend_env: {<<: *e, B: \"${C:-d}\\\\$\"}\n"
    "nodes:\n- <<: [*d]\n  ip: a\n- {<<: *d, ip: b, dir: x, type: t}\n",
    "\xef\xbb\xbf---\r\niccl:\r\n  log: info\r\nslurm: {time: 1:00, exclusive: yes}\r\nnodes:\r\n"
    "- ip: >\r\n    a\r\n  slurm: {exclusive: no}\r\n",
    "@a,b\nA=$B${C}${D:-e}\\$\nPATH+~:~/a::\nICCL_LOG?info\n@\nB=~\n",
};

size_t fuzz_sample(size_t index, uint8_t *data)
{
    if (index >= ICCL_LENGTH(samples))
        return 0;
    memcpy(data, samples[index], strlen(samples[index]));
    return strlen(samples[index]);
}

static const char *get(void *context, const char *name)
{
    (void)context;
    return strlen(name) % 2 ? NULL : "x:";
}

static infinicclResult_t set(void *context, const char *name, const char *value)
{
    (void)context;
    FUZZ_REQUIRE(*name && !strchr(name, '=') && !strchr(value, '\n'));
    return infinicclSuccess;
}

static const struct iccl_variables variables = {NULL, get, set, set, NULL};

/* No value can add a line to the plan: every node's rules apply, and have the heading we wrote. */
static void check_plan(const struct iccl_config *config)
{
    char *plan;
    if (iccl_plan_make(config, "/here", &plan) == infinicclSuccess) {
        size_t headings = 1;
        for (const char *at = plan; (at = strstr(at, "\n@")); at++)
            headings++;
        FUZZ_REQUIRE(headings >= 2 && headings <= config->node_count + 1);
        const char *last = config->nodes[config->node_count - 1].host;
        FUZZ_REQUIRE(iccl_plan_apply(plan, last, &variables) == infinicclSuccess);
    }
    free(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct iccl_config config;
    if (iccl_config_parse("f", (const char *)data, size, NULL, &config) == infinicclSuccess) {
        FUZZ_REQUIRE(config.node_count >= 1 && config.node_count <= ICCL_CONFIG_NODES_MAX);
        for (size_t i = 0; i < config.node_count; i++) {
            const struct iccl_config_node *node = &config.nodes[i];
            FUZZ_REQUIRE(*node->host && !strpbrk(node->host, ", \n[/"));
            FUZZ_REQUIRE(node->slots >= 1 && node->slots <= ICCL_CONFIG_SLOTS_MAX);
        }
        check_plan(&config);
    } else {
        FUZZ_REQUIRE(strncmp(iccl_error_message(), "f:", 2) == 0);
    }
    iccl_config_free(&config);

    char *forged = strndup((const char *)data, size);
    FUZZ_REQUIRE(forged);
    iccl_plan_apply(forged, "b", &variables);
    free(forged);
    return 0;
}
