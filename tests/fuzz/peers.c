/*
 * What a rank or iccl-status reads from other processes: messages between nodes, infos, call
 * records and the probes' lines. The first byte picks one. What is accepted must be in range.
 */
#include <string.h>

#include "backends/native/net/wire.h"
#include "lib/peer_info.h"
#include "tests/fuzz/fuzz.h"
#include "tools/status/status.h"

enum { WIRE, PEER_INFO, RECORD, LINE, PARSERS };
enum { KEY = 77, SELF = 1, RANKS = 3, NOW = 1 << 30 };

static void check_wire(const char *data, size_t size)
{
    struct iccl_wire_header header;
    if (size < sizeof header)
        return;
    memcpy(&header, data, sizeof header);
    header.length = size - sizeof header;
    const char *body = size % 7 == 6 ? NULL : data + sizeof header;
    if (!iccl_wire_is_sound(&header, body, SELF, RANKS))
        return;
    FUZZ_REQUIRE(header.type < ICCL_WIRE_TYPES && header.lane < ICCL_WIRE_LANES);
    FUZZ_REQUIRE(header.type != ICCL_WIRE_DATA || header.bytes <= ICCL_WIRE_FRAGMENT_BYTES);
    FUZZ_REQUIRE(header.source >= 0 && header.source < RANKS && header.source != SELF);
    FUZZ_REQUIRE(*iccl_signature_text(&header.signature).text);
    if (header.type == ICCL_WIRE_ALARM)
        FUZZ_REQUIRE(header.number < infinicclNumResults && body &&
                     memchr(body, '\0', header.length));
    if (header.type != ICCL_WIRE_ANSWER)
        return;
    struct iccl_status_report report;
    FUZZ_REQUIRE(body && header.length == sizeof report);
    memcpy(&report, body, sizeof report);
    FUZZ_REQUIRE(report.blocker >= 0 && report.blocker < RANKS);
    FUZZ_REQUIRE(report.lost >= -1 && report.lost < RANKS);
}

static void check_info(const char *data, size_t size)
{
    struct iccl_peer_info info, again;
    struct iccl_blob blob;
    if (!iccl_peer_info_read((struct iccl_blob){data, size}, &info))
        return;
    FUZZ_REQUIRE(info.member.device_index < info.member.visible_count);
    FUZZ_REQUIRE(iccl_peer_info_write(&info, &blob) == infinicclSuccess && blob.bytes <= size);
    FUZZ_REQUIRE(iccl_peer_info_read(blob, &again) &&
                 strcmp(info.member.node, again.member.node) == 0 &&
                 strcmp(info.settings, again.settings) == 0);
    free((void *)blob.data);
}

static void check_view(const struct view *view)
{
    struct view again;
    char *line = view_format(view);
    FUZZ_REQUIRE(line && view_parse(&again, line, strlen(line)));
    FUZZ_REQUIRE(again.rank == view->rank && again.call_count == view->call_count &&
                 strcmp(again.message, view->message) == 0);
    free(line);
    if (view->size > 100) /* would only take long */
        return;
    struct survey survey = {{&again, 1}, 1, 0};
    struct verdict verdict = judge(&survey, -1);
    for (const char *at = verdict.text; *at; at++)
        FUZZ_REQUIRE(*at >= ' ' && *at <= '~');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size-- < 2)
        return 0;
    char *aligned = malloc(size);
    FUZZ_REQUIRE(aligned);
    memcpy(aligned, data + 1, size);
    struct view view = {0};
    int parser = *data % PARSERS;
    if (parser == WIRE)
        check_wire(aligned, size);
    else if (parser == PEER_INFO)
        check_info(aligned, size);
    else if (parser == LINE ? view_parse(&view, aligned, size)
                            : size >= sizeof(struct iccl_record) &&
                                  view_of_record(&view, (struct iccl_record *)aligned, NOW))
        check_view(&view);
    free(aligned);
    return 0;
}

static size_t put(uint8_t *data, int parser, const void *bytes, size_t size)
{
    *data = parser;
    memcpy(data + 1, bytes, size);
    return size + 1;
}

static size_t sample_wire(uint8_t *data, enum iccl_wire_type type)
{
    static const size_t bodies[ICCL_WIRE_TYPES] = {32, 0, sizeof(struct iccl_wire_question),
                                                   sizeof(struct iccl_status_report), 9};
    struct iccl_wire_header header = {KEY, 2, type, .bytes = type == ICCL_WIRE_PACE,
                                      .number = infinicclRemoteError};
    size_t size = put(data, WIRE, &header, sizeof header);
    memset(data + size, 0, bodies[type]);
    return size + bodies[type];
}

static size_t sample_info(uint8_t *data)
{
    struct iccl_peer_info info = {
        {.node = "n1", .vendor = ICCL_DEVICE_CPU, .device_index = -1, .adapters = "mlx5_0:1"},
        false,
        "A=1\n"};
    struct iccl_blob blob;
    FUZZ_REQUIRE(iccl_peer_info_write(&info, &blob) == infinicclSuccess);
    size_t size = put(data, PEER_INFO, blob.data, blob.bytes);
    free((void *)blob.data);
    return size;
}

static size_t sample_record(uint8_t *data, int parser, enum iccl_record_state state)
{
    struct iccl_record record = {.begun = 9, .state = state, .size = RANKS, .message = "why"};
    const struct iccl_signature call = {9, ICCL_ALL_REDUCE, 4};
    iccl_record_stall(&record, &call, &call, 1);
    iccl_record_stall(&record, &call, &call, NOW);
    struct view view = {.node = "n1"};
    FUZZ_REQUIRE(view_of_record(&view, &record, NOW));
    char *line = view_format(&view);
    size_t size = parser == LINE ? put(data, LINE, line, strlen(line))
                                 : put(data, RECORD, &record, sizeof record);
    free(line);
    return size;
}

size_t fuzz_sample(size_t index, uint8_t *data)
{
    if (index < ICCL_WIRE_TYPES)
        return sample_wire(data, index);
    index -= ICCL_WIRE_TYPES;
    if (index < 6)
        return sample_record(data, index % 2 ? LINE : RECORD, ICCL_RECORD_STARTING + index / 2);
    return index == 6 ? sample_info(data) : 0;
}
