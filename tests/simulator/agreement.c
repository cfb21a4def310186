/*
 * A model checker for CommShrink's agreement, on the library's own code. It reaches every state of
 * a few ranks: each step sees any of the votes that each other rank has had, or none; any rank may
 * be found dead, and any wait may time out, up to a budget. From each state it also plays every cut
 * to the end.
 *
 * Arguments RANKS DEATHS TIME_OUTS choose one search in place of the quick ones.
 */
#include "lib/agreement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tests/unit/unit.h"

#define RANKS_MAX 5
#define ROUNDS_MAX 200

struct model_vote {
    _Alignas(16) char bytes[16];
};

/* A rank's votes so far. Equal ones are one, so that a number stands for them. */
struct model_history {
    struct model_vote vote;
    struct iccl_agreement agreement;
    uint32_t earlier, first_later, next; /* 0 for none */
};

struct model_state {
    uint32_t histories[RANKS_MAX];
    uint8_t dead, time_outs;
    uint16_t has_given_up_waiting; /* a leader has timed out, and not merely been passed over */
};

struct model_budget {
    int size, deaths, time_outs;
};

static struct model_budget budget;
static struct model_history *histories;
static struct model_state *states;
static uint32_t *table; /* of states, by their hash, plus one */
static size_t history_count, state_count, table_size;

static const struct iccl_vote *vote_in(uint32_t history)
{
    return (const struct iccl_vote *)&histories[history].vote;
}

static uint32_t extend(uint32_t earlier, const struct model_vote *vote,
                       const struct iccl_agreement *agreement)
{
    for (uint32_t it = histories[earlier].first_later; it; it = histories[it].next)
        if (memcmp(&histories[it].vote, vote, sizeof *vote) == 0 &&
            histories[it].agreement.rank == agreement->rank &&
            histories[it].agreement.wait == agreement->wait &&
            histories[it].agreement.stride == agreement->stride)
            return it;
    if (!(history_count & (history_count - 1)))
        assert_non_null(histories = reallocarray(histories, 2 * history_count, sizeof *histories));
    histories[history_count] =
        (struct model_history){*vote, *agreement, earlier, 0, histories[earlier].first_later};
    return histories[earlier].first_later = history_count++;
}

static uint32_t *slot_of(const struct model_state *state)
{
    size_t at = iccl_hash(ICCL_HASH_SEED, state, sizeof *state) >> 16;
    while (table[at &= table_size - 1] && memcmp(&states[table[at] - 1], state, sizeof *state) != 0)
        at++;
    return &table[at];
}

static void reach(const struct model_state *state)
{
    if (2 * state_count == table_size) {
        free(table);
        assert_non_null(table = calloc(table_size *= 2, sizeof *table));
        assert_non_null(states = reallocarray(states, table_size / 2, sizeof *states));
        for (size_t i = 0; i < state_count; i++)
            *slot_of(&states[i]) = i + 1;
    }
    uint32_t *slot = slot_of(state);
    if (!*slot) {
        states[state_count++] = *state;
        *slot = state_count;
    }
}

/* `seen` has a history for each rank, and `dead` a bit. Returns the rank's history after it. */
static uint32_t step(uint32_t history, const uint32_t *seen, unsigned dead, bool timed_out)
{
    struct iccl_blob values[RANKS_MAX];
    enum iccl_fate fates[RANKS_MAX];
    for (int rank = 0; rank < budget.size; rank++) {
        values[rank] = seen[rank]
                           ? (struct iccl_blob){vote_in(seen[rank]), iccl_vote_bytes(budget.size)}
                           : (struct iccl_blob){0};
        fates[rank] = dead >> rank & 1 ? ICCL_FATE_DEAD : ICCL_FATE_UNKNOWN;
    }
    struct model_vote vote = histories[history].vote;
    struct iccl_agreement agreement = histories[history].agreement;
    agreement.own = (struct iccl_vote *)&vote;
    if (!iccl_agreement_step(&agreement, &(struct iccl_topic){values, fates}, timed_out))
        return history;
    const bool is_new = memcmp(&vote, &histories[history].vote, sizeof vote) != 0;
    return extend(is_new ? history : histories[history].earlier, &vote, &agreement);
}

static bool takes_part(const struct model_state *state, int rank)
{
    return !(state->dead >> rank & 1) && vote_in(state->histories[rank])->phase == ICCL_VOTING;
}

static void try_view(const struct model_state *state, int rank, const uint32_t *seen, unsigned dead)
{
    struct model_state next = *state;
    const uint32_t history = state->histories[rank], patient = step(history, seen, dead, false);
    next.dead |= dead;
    if ((next.histories[rank] = patient) != history)
        reach(&next);
    if (next.time_outs++ == budget.time_outs ||
        (next.histories[rank] = step(history, seen, dead, true)) == patient)
        return;
    next.has_given_up_waiting |= histories[history].agreement.wait >= ICCL_AWAITS_PROMISES;
    reach(&next);
}

/* Counts through the views like an odometer. False after the last. */
static bool next_view(const struct model_state *state, int rank, uint32_t *seen)
{
    for (int other = 0; other < budget.size; other++) {
        if (other == rank)
            continue;
        const bool wraps = !seen[other];
        seen[other] = wraps ? state->histories[other] : histories[seen[other]].earlier;
        if (!wraps)
            return true;
    }
    return false;
}

static void try_steps(const struct model_state *state, int rank)
{
    uint32_t seen[RANKS_MAX];
    memcpy(seen, state->histories, sizeof seen);
    do {
        for (unsigned dead = 0; dead < 1u << budget.size; dead++)
            if (!(dead >> rank & 1) && __builtin_popcount(dead | state->dead) <= budget.deaths)
                try_view(state, rank, seen, dead);
    } while (next_view(state, rank, seen));
}

static void fail_in(const struct model_state *state, const char *complaint)
{
    for (int rank = 0; rank < budget.size; rank++) {
        printf("rank %d%s, the latest vote first:\n", rank,
               state->dead >> rank & 1 ? ", dead" : "");
        for (uint32_t it = state->histories[rank]; it; it = histories[it].earlier) {
            const struct iccl_vote *vote = vote_in(it);
            printf("  phase %d, ballot %d, accepted %d, members %x, dead %x, left %x\n",
                   vote->phase, vote->ballot, vote->accepted, vote->sets[0], vote->sets[1],
                   vote->sets[2]);
        }
    }
    fail_msg("%s", complaint);
}

static void check_safety(const struct model_state *state)
{
    int agreed = -1;
    for (int rank = 0; rank < budget.size; rank++) {
        const struct iccl_vote *vote = vote_in(state->histories[rank]);
        if (vote->phase == ICCL_NO_QUORUM && !state->has_given_up_waiting)
            fail_in(state, "a rank has given up before the time-out");
        /* After a time-out, those who have decided may all die unheard. */
        if (vote->phase != ICCL_DECIDED || (state->dead >> rank & 1 && state->time_outs))
            continue;
        const int members = vote->sets[ICCL_MEMBERS];
        if (agreed >= 0 && members != agreed)
            fail_in(state, "two ranks have decided differently");
        if (!state->has_given_up_waiting && (members | state->dead) != (1 << budget.size) - 1)
            fail_in(state, "a live rank is left out before the time-out");
        agreed = members;
    }
}

/*
 * From here on, the ranks with a bit in `side` hear only each other, as do the rest. Waits time out
 * when nothing else moves, as often as it takes, and that for a decision last. All must come to an
 * end, and a safe one.
 */
static void check_ending(const struct model_state *from, unsigned side)
{
    struct model_state state = *from;
    bool any_left = true;
    for (int round = 0, idle_rounds = 0; any_left; round++) {
        const bool timed_out = idle_rounds;
        if (round == ROUNDS_MAX || (timed_out && !side && !from->time_outs))
            fail_in(&state, "the ranks wait, though nothing is in their way");
        state.time_outs |= timed_out;
        state.has_given_up_waiting |= timed_out;
        bool moved = any_left = false;
        for (int rank = 0; rank < budget.size; rank++) {
            if (!takes_part(&state, rank))
                continue;
            uint32_t seen[RANKS_MAX];
            for (int other = 0; other < budget.size; other++)
                seen[other] =
                    ((side >> rank ^ side >> other) & 1 ? from : &state)->histories[other];
            const uint32_t before = state.histories[rank];
            state.histories[rank] =
                step(before, seen, state.dead,
                     idle_rounds > (histories[before].agreement.wait == ICCL_AWAITS_DECISION));
            moved |= state.histories[rank] != before;
            any_left = true;
        }
        idle_rounds = moved ? 0 : idle_rounds + 1;
    }
    check_safety(&state);
}

static void search(void **argument)
{
    budget = *(struct model_budget *)*argument;
    assert_in_range(budget.size, 1, RANKS_MAX);
    histories = calloc(history_count = 1, sizeof *histories);
    table = calloc(table_size = 2, sizeof *table);
    states = calloc(1, sizeof *states);
    assert_true(histories && table && states);
    state_count = 0;
    struct model_state state = {0};
    for (int rank = 0; rank < budget.size; rank++) {
        struct model_vote vote = {{0}};
        struct iccl_agreement agreement;
        iccl_agreement_begin(&agreement, rank, budget.size, (struct iccl_vote *)&vote);
        state.histories[rank] = extend(0, &vote, &agreement);
    }
    reach(&state);
    size_t decided = 0;
    for (size_t i = 0; i < state_count; i++) {
        state = states[i];
        check_safety(&state);
        for (unsigned side = 0; side < 1u << (budget.size - 1); side++)
            check_ending(&state, side);
        decided += vote_in(state.histories[budget.size - 1])->phase == ICCL_DECIDED;
        for (int rank = 0; rank < budget.size; rank++)
            if (takes_part(&state, rank))
                try_steps(&state, rank);
    }
    print_message("%d ranks, %d deaths, %d time-outs: %zu states\n", budget.size, budget.deaths,
                  budget.time_outs, state_count);
    assert_true(decided);
    free(histories);
    free(states);
    free(table);
}

#define SEARCH(...) cmocka_unit_test_prestate(search, (&(struct model_budget){__VA_ARGS__}))

int main(int argc, char **argv)
{
    int given[3] = {0};
    for (int i = 1; i < argc && i <= 3; i++)
        iccl_text_to_int(argv[i], 0, UINT8_MAX - 1, &given[i - 1]);
    const struct CMUnitTest chosen[] = {SEARCH(given[0], given[1], given[2])};
    const struct CMUnitTest quick[] = {SEARCH(1, 0, 1), SEARCH(2, 1, 3), SEARCH(3, 2, 0),
                                       SEARCH(3, 0, 1), SEARCH(4, 0, 0)};
    return argc > 1 ? cmocka_run_group_tests(chosen, NULL, NULL)
                    : cmocka_run_group_tests(quick, NULL, NULL);
}
