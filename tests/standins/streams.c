/* Streams, each with a thread that runs its work late, and events. No stream waits for another. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/standins/machine.h"

enum { STREAM = 0x57a3, EVENT = 0xe7e7, RELAXED = 2 };

struct work {
    struct work *next;
    void (*function)(void *);
    void *argument;
};

/* Never freed, since events and other streams may refer to it. */
struct stream {
    int tag, device;
    struct stream *next;
    struct work *first, **last;
    size_t launched, finished;
    bool captures;
    pthread_cond_t has_work, has_finished;
};

/* A place in a stream. */
struct event {
    int tag, device;
    struct stream *stream;
    size_t position;
    bool captured;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams, *defaults[MOST_DEVICES];
static int captures;
_Thread_local int capture_mode;

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        die("out of memory");
    return memory;
}

static void *serve(void *argument)
{
    struct stream *stream = argument;
    const int delay = setting("STANDIN_DELAY_US", 20);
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
        pthread_mutex_unlock(&lock);
        if (late)
            usleep(delay);
        work->function(work->argument);
        free(work);
        pthread_mutex_lock(&lock);
        stream->finished++;
        pthread_cond_broadcast(&stream->has_finished);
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
    pthread_mutex_lock(&lock);
    struct stream *stream = handle, **usual = &defaults[standin_current_device()];
    if (!stream)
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
    pthread_mutex_lock(&lock);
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
    int device = enter(handle)->device;
    pthread_mutex_unlock(&lock);
    return device;
}

void standin_capture(void *handle, bool on)
{
    enter(handle)->captures = on;
    captures += on ? 1 : -1;
    pthread_mutex_unlock(&lock);
}

bool stream_captures(void *handle)
{
    bool on = enter(handle)->captures;
    pthread_mutex_unlock(&lock);
    return on;
}

void standin_launch(void *handle, void (*function)(void *), void *argument)
{
    struct work *work = allocate(sizeof *work);
    *work = (struct work){NULL, function, argument};
    struct stream *stream = enter(handle);
    *stream->last = work;
    stream->last = &work->next;
    stream->launched++;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&stream->has_work);
}

bool stream_is_idle(void *handle)
{
    count(STANDIN_QUERIES, 1);
    struct stream *stream = enter(handle);
    bool idle = stream->finished == stream->launched;
    pthread_mutex_unlock(&lock);
    return idle;
}

void stream_synchronize(void *handle)
{
    count(STANDIN_SYNCHRONISATIONS, 1);
    struct stream *stream = enter(handle);
    await_locked(stream, stream->launched);
    pthread_mutex_unlock(&lock);
}

void standin_synchronize(void)
{
    count(STANDIN_SYNCHRONISATIONS, 1);
    pthread_mutex_lock(&lock);
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->device == standin_current_device())
            await_locked(stream, stream->launched);
    pthread_mutex_unlock(&lock);
}

static void await_event(void *argument)
{
    struct event *event = argument;
    pthread_mutex_lock(&lock);
    await_locked(event->stream, event->position);
    pthread_mutex_unlock(&lock);
    free(event);
}

static struct event *snapshot(void *event)
{
    struct event *copy = allocate(sizeof *copy);
    pthread_mutex_lock(&lock);
    *copy = *as_event(event);
    pthread_mutex_unlock(&lock);
    return copy;
}

void stream_wait(void *stream, void *event)
{
    struct event *copy = snapshot(event);
    if (!copy->captured && stream_captures(stream))
        die("a graph cannot wait for an event outside it");
    standin_launch(stream, await_event, copy);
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

bool event_record(void *handle, void *stream_handle)
{
    struct event *event = as_event(handle);
    struct stream *stream = enter(stream_handle);
    bool same_device = stream->device == event->device;
    if (same_device) {
        event->stream = stream;
        event->position = stream->launched;
        event->captured = stream->captures;
    }
    pthread_mutex_unlock(&lock);
    return same_device;
}

bool event_has_happened(void *handle)
{
    count(STANDIN_QUERIES, 1);
    pthread_mutex_lock(&lock);
    const struct event *event = as_event(handle);
    if (event->captured || (captures && capture_mode != RELAXED))
        die("this query ruins a capture");
    bool happened = !event->stream || event->stream->finished >= event->position;
    pthread_mutex_unlock(&lock);
    return happened;
}

void event_synchronize(void *event)
{
    count(STANDIN_SYNCHRONISATIONS, 1);
    await_event(snapshot(event));
}
