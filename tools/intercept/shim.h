/*
 * What both preloaded libraries share. They link only libc, and do nothing until one of their
 * functions is called, so that they are harmless in any process.
 *
 * They know no vendor's header. On the 64-bit ABIs of Linux each integer, handle or pointer fills
 * one register or stack slot, so a call is forwarded as so many words.
 */
#ifndef ICCL_INTERCEPT_SHIM_H
#define ICCL_INTERCEPT_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "infiniccl/infiniccl.h"

#define ICCL_EXPORTED __attribute__((visibility("default")))

typedef uintptr_t iccl_word;

/* ICCL_WORDS_3(prefix) is `prefix a0, prefix a1, prefix a2`. */
#define ICCL_WORDS_0(p) ICCL_NO_##p
#define ICCL_NO_
#define ICCL_NO_iccl_word void
#define ICCL_WORDS_1(p) p a0
#define ICCL_WORDS_2(p) ICCL_WORDS_1(p), p a1
#define ICCL_WORDS_3(p) ICCL_WORDS_2(p), p a2
#define ICCL_WORDS_4(p) ICCL_WORDS_3(p), p a3
#define ICCL_WORDS_5(p) ICCL_WORDS_4(p), p a4
#define ICCL_WORDS_6(p) ICCL_WORDS_5(p), p a5
#define ICCL_WORDS_7(p) ICCL_WORDS_6(p), p a6
#define ICCL_WORDS_8(p) ICCL_WORDS_7(p), p a7
#define ICCL_WORDS_9(p) ICCL_WORDS_8(p), p a8
#define ICCL_WORDS_10(p) ICCL_WORDS_9(p), p a9
#define ICCL_WORDS_11(p) ICCL_WORDS_10(p), p a10
#define ICCL_WORDS_12(p) ICCL_WORDS_11(p), p a11
/* The last of so many words. */
#define ICCL_LAST(count) ((iccl_word[]){ICCL_WORDS_##count()})[count - 1]
#define ICCL_PARAMETERS(count) ICCL_WORDS_##count(iccl_word)
#define ICCL_FORWARD(function, count) \
    ((int (*)(ICCL_PARAMETERS(count)))(function))(ICCL_WORDS_##count())

/* libinfiniccl's, once iccl_shim_load has succeeded; until then they do nothing. */
extern infinicclResult_t (*iccl_shim_begin)(const char *name, size_t bytes);
extern infinicclResult_t (*iccl_shim_end)(void);

/* Loads libinfiniccl from the program or our own installation. If NULL, dlerror() says why. */
void *iccl_shim_load(void);

/*
 * A handle of the loaded library, other than this one, that defines `symbol`, even one that was
 * opened with RTLD_LOCAL; or NULL. `flags` are added to its dlopen flags.
 */
void *iccl_shim_locate(const char *symbol, int flags);

/* What the program would have called without us. `library` may be NULL, and so may the result. */
void *iccl_shim_next(void *library, const char *name);

/* The segment of a loaded library that holds an address, to tell its calls from the program's. */
struct iccl_shim_span {
    uintptr_t start, length;
};
struct iccl_shim_span iccl_shim_span_of(const void *address);

static inline bool iccl_shim_span_has(struct iccl_shim_span span, const void *address)
{
    return (uintptr_t)address - span.start < span.length;
}

#endif
