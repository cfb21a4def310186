/*
 * Streams, each with a thread that runs its work late; events; and the rules of capture. No stream
 * waits for another, but host functions all take turns.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standins/graphs.h"

enum { STREAM = 0x57a3, EVENT = 0xe7e7, PER_THREAD = 2 };

struct work {
    struct work *next;
    void (*function)(void *);
    void *argument;
    size_t turn; /* on its device */
};

/* Never freed, like a stream. */
struct capture {
    struct capture *next;
    struct graph *graph; /* NULL once it has ended */
    struct stream *origin;
    pthread_t thread;
    enum capture_mode mode;
    bool invalidated;
};

/* Never freed, since events and other streams may refer to it. */
struct stream {
    int tag, device;
    struct stream *next;
    struct work *first, **last;
    size_t launched, finished;
    struct capture *capture;
    size_t captured, joined; /* how much it has captured, and for how much another has waited */
    pthread_cond_t has_work, has_finished;
};

/* A place in a stream, or in its capture. */
struct event {
    int tag, device;
    struct stream *stream;
    size_t position;
    struct capture *capture;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER; /* what STANDIN_SERIAL waits for */
static struct stream *streams, *defaults[MOST_DEVICES];
static struct capture *captures;
static struct {
    size_t launched, finished;
} devices[MOST_DEVICES];
static int freeing;
static size_t queue_depth;
static bool serial;
static _Thread_local bool in_host_function;
_Thread_local enum capture_mode capture_mode;

/* At the start of a call from the host. */
static void take_lock(void)
{
    if (in_host_function)
        die("a host function must not call the runtime");
    pthread_mutex_lock(&lock);
    while (freeing)
        pthread_cond_wait(&changed, &lock);
}

static int unlock_with(int status)
{
    pthread_mutex_unlock(&lock);
    return status;
}

static void *serve(void *argument)
{
    struct stream *stream = argument;
    const int delay = standin_setting("STANDIN_DELAY_US", 20);
    const bool always_late = getenv("STANDIN_DELAY_US");
    unsigned seed = 1;
    device_select(stream->device);
    pthread_mutex_lock(&lock);
    for (;;) {
        bool late = !(stream->first && stream->finished) &&
                    (always_late || !stream->finished || rand_r(&seed) % 8 == 0);
        while (!stream->first && stream->tag)
            pthread_cond_wait(&stream->has_work, &lock);
        struct work *work = stream->first;
        if (!work)
            break;
        if (!(stream->first = work->next))
            stream->last = &stream->first;
        while (serial && devices[stream->device].finished < work->turn)
            pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);
        if (late)
            usleep(delay);
        work->function(work->argument);
        free(work);
        pthread_mutex_lock(&lock);
        stream->finished++;
        devices[stream->device].finished++;
        pthread_cond_broadcast(&stream->has_finished);
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static struct stream *create_locked(void)
{
    struct stream *stream = allocate(sizeof *stream);
    *stream = (struct stream){.tag = STREAM,
                              .device = standin_current_device(),
                              .next = streams,
                              .last = &stream->first,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .has_finished = PTHREAD_COND_INITIALIZER};
    streams = stream;
    queue_depth = standin_setting("STANDIN_QUEUE", 1024);
    serial = getenv("STANDIN_SERIAL");
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, stream) != 0)
        die("cannot start a thread");
    pthread_detach(thread);
    return stream;
}

/* Any call may start this thread, which stands for hardware and so takes no signal. */
static struct stream *create_default_locked(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct stream *stream = create_locked();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return stream;
}

/* Takes the lock. */
static struct stream *enter(void *handle)
{
    take_lock();
    static _Thread_local struct stream *own[MOST_DEVICES];
    struct stream *stream = handle;
    struct stream **usual =
        &((uintptr_t)handle == PER_THREAD ? own : defaults)[standin_current_device()];
    if ((uintptr_t)handle <= PER_THREAD)
        stream = *usual ? *usual : (*usual = create_default_locked());
    if (stream->tag != STREAM)
        die("not a stream, or a destroyed one");
    return stream;
}

static struct event *as_event(void *handle)
{
    struct event *event = handle;
    if (!event || event->tag != EVENT)
        die("not an event");
    return event;
}

static void await_locked(struct stream *stream, size_t position)
{
    while (stream && stream->finished < position)
        pthread_cond_wait(&stream->has_finished, &lock);
}

void *stream_create(void)
{
    take_lock();
    struct stream *stream = create_locked();
    pthread_mutex_unlock(&lock);
    return stream;
}

/* Returns at once; the work that is left still runs. */
void stream_destroy(void *handle)
{
    if (!handle)
        die("the default stream cannot be destroyed");
    struct stream *stream = enter(handle);
    stream->tag = 0;
    pthread_cond_signal(&stream->has_work);
    pthread_mutex_unlock(&lock);
}

int standin_stream_device(void *handle)
{
    return unlock_with(enter(handle)->device);
}

static int invalidate(struct capture *capture, int status)
{
    capture->invalidated = true;
    return status;
}

static int check_unsafe_locked(void)
{
    int status = 0;
    for (struct capture *it = captures; it && capture_mode != CAPTURE_RELAXED; it = it->next)
        if (it->graph && (pthread_equal(it->thread, pthread_self())
                              ? it->mode != CAPTURE_RELAXED
                              : it->mode == CAPTURE_GLOBAL && capture_mode == CAPTURE_GLOBAL))
            status = invalidate(it, CAPTURE_UNSUPPORTED);
    return status;
}

int capture_check_unsafe(void)
{
    take_lock();
    return unlock_with(check_unsafe_locked());
}

bool standin_unsafe_call(void)
{
    return !capture_check_unsafe();
}

int capture_begin(void *handle, enum capture_mode mode)
{
    struct stream *stream = enter(handle);
    if (!handle || stream->capture)
        return unlock_with(handle ? ILLEGAL_STATE : CAPTURE_UNSUPPORTED);
    struct capture *capture = allocate(sizeof *capture);
    *capture = (struct capture){captures, graph_make(), stream, pthread_self(), mode, false};
    stream->capture = captures = capture;
    return unlock_with(0);
}

int capture_end(void *handle, void **graph)
{
    struct stream *origin = enter(handle);
    struct capture *capture = origin->capture;
    if (!capture || capture->origin != origin)
        return unlock_with(capture ? invalidate(capture, CAPTURE_UNMATCHED) : ILLEGAL_STATE);
    int status = capture->invalidated ? CAPTURE_INVALIDATED : 0;
    for (struct stream *stream = streams; stream; stream = stream->next) {
        if (stream->capture != capture)
            continue;
        if (stream != origin && stream->joined < stream->captured && !status)
            status = CAPTURE_UNJOINED;
        stream->capture = NULL;
    }
    struct graph *made = capture->graph;
    capture->graph = NULL;
    pthread_mutex_unlock(&lock);
    *graph = status ? NULL : made;
    if (status)
        graph_release(made);
    return status;
}

int capture_status(void *handle)
{
    const struct capture *capture = enter(handle)->capture;
    return unlock_with(capture ? 1 + capture->invalidated : 0);
}

bool standin_captures(void *handle)
{
    return capture_status(handle);
}

int standin_enqueue(void *handle, struct standin_work given)
{
    struct stream *stream = enter(handle);
    if (stream->capture) {
        graph_add(stream->capture->graph, given);
        stream->captured++;
        return unlock_with(stream->capture->invalidated ? CAPTURE_INVALIDATED : 0);
    }
    while (stream->launched - stream->finished >= queue_depth)
        pthread_cond_wait(&stream->has_finished, &lock);
    struct work *work = allocate(sizeof *work);
    *work = (struct work){NULL, given.run, given.argument, devices[stream->device].launched++};
    *stream->last = work;
    stream->last = &work->next;
    stream->launched++;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&stream->has_work);
    return 0;
}

void standin_launch(void *handle, void (*function)(void *), void *argument)
{
    standin_enqueue(handle, (struct standin_work){.run = function, .argument = argument});
}

static void *clone_host_call(const void *call)
{
    return memcpy(allocate(sizeof(struct work)), call, sizeof(struct work));
}

static void run_host_call(void *argument)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    struct work *call = argument;
    pthread_mutex_lock(&turn);
    in_host_function = true;
    call->function(call->argument);
    in_host_function = false;
    pthread_mutex_unlock(&turn);
    free(call);
}

int stream_call_host(void *stream, void (*function)(void *), void *argument)
{
    void *call = clone_host_call(&(struct work){.function = function, .argument = argument});
    return standin_enqueue(stream,
                           (struct standin_work){run_host_call, call, clone_host_call, free});
}

/* Before a call that asks for a stream's state, or waits for it. */
static int check_stream_locked(const struct stream *stream)
{
    return stream->capture ? invalidate(stream->capture, CAPTURE_UNSUPPORTED)
                           : check_unsafe_locked();
}

int stream_query(void *handle, bool *idle)
{
    standin_add(STANDIN_QUERIES, 1);
    const struct stream *stream = enter(handle);
    *idle = stream->finished == stream->launched;
    return unlock_with(check_stream_locked(stream));
}

int stream_synchronize(void *handle)
{
    standin_add(STANDIN_SYNCHRONISATIONS, 1);
    struct stream *stream = enter(handle);
    const int status = check_stream_locked(stream);
    if (!status)
        await_locked(stream, stream->launched);
    return unlock_with(status);
}

static void synchronize(bool frees)
{
    standin_add(STANDIN_SYNCHRONISATIONS, 1);
    take_lock();
    const bool excludes = frees && serial;
    freeing += excludes;
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->device == standin_current_device())
            await_locked(stream, stream->launched);
    freeing -= excludes;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void standin_synchronize(void)
{
    synchronize(false);
}

void synchronize_to_free(void)
{
    synchronize(true);
}

static void await_event(void *argument)
{
    struct event *event = argument;
    pthread_mutex_lock(&lock);
    await_locked(event->stream, event->position);
    pthread_mutex_unlock(&lock);
    free(event);
}

/* A stream that waits for a captured event joins that capture. */
static int wait_in_capture(struct stream *stream, const struct event *event)
{
    struct capture *capture = event->capture;
    if (stream->capture && stream->capture != capture)
        return invalidate(stream->capture, CAPTURE_ISOLATION);
    if (!capture->graph)
        return INVALID_VALUE;
    if (!stream->capture)
        stream->captured = stream->joined = 0;
    stream->capture = capture;
    event->stream->joined = event->position;
    return 0;
}

int stream_wait(void *handle, void *event_handle)
{
    struct stream *stream = enter(handle);
    const struct event event = *as_event(event_handle);
    if (!event.stream)
        return unlock_with(0);
    if (stream->capture || event.capture)
        return unlock_with(wait_in_capture(stream, &event));
    pthread_mutex_unlock(&lock);
    standin_launch(handle, await_event, memcpy(allocate(sizeof event), &event, sizeof event));
    return 0;
}

void *event_create(void)
{
    struct event *event = allocate(sizeof *event);
    *event = (struct event){.tag = EVENT, .device = standin_current_device()};
    return event;
}

void event_destroy(void *event)
{
    free(as_event(event));
}

int event_record(void *handle, void *stream_handle)
{
    struct event *event = as_event(handle);
    struct stream *stream = enter(stream_handle);
    if (stream->device != event->device)
        return unlock_with(INVALID_VALUE);
    /* It takes a place in the queue like any work. */
    while (!stream->capture && stream->launched - stream->finished >= queue_depth)
        pthread_cond_wait(&stream->has_finished, &lock);
    event->stream = stream;
    event->capture = stream->capture;
    event->position = stream->capture ? stream->captured : stream->launched;
    return unlock_with(0);
}

static int check_event_locked(const struct event *event)
{
    return event->capture ? invalidate(event->capture, CAPTURED_EVENT) : check_unsafe_locked();
}

int event_query(void *handle, bool *happened)
{
    standin_add(STANDIN_QUERIES, 1);
    take_lock();
    const struct event *event = as_event(handle);
    *happened = !event->stream || event->stream->finished >= event->position;
    return unlock_with(check_event_locked(event));
}

int event_synchronize(void *handle)
{
    standin_add(STANDIN_SYNCHRONISATIONS, 1);
    take_lock();
    const struct event event = *as_event(handle);
    const int status = check_event_locked(&event);
    if (!status)
        await_locked(event.stream, event.position);
    return unlock_with(status);
}
