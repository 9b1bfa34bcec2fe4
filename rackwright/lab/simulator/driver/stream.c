/* CUDA: streams and events. Work runs as late as CUDA allows, so that a missing wait shows. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cuda_internal.h"

/* A real launch blocks too, once the queue is this deep. */
#define MAX_PENDING 1024
#define SHORTEST_SLEEP_SECONDS 0.001
/* At small sizes a card needs microseconds, so a burn would keep a core busy for each card. This holds
 * on the wall clock only: events report the modelled time. */
#define SHORTEST_LOAD_SECONDS 0.004

struct Event {
    bool is_timed, is_recorded;
    Stream *pending_on;
    uint64_t sequence;
    double modelled_seconds;
};

typedef struct {
    Work work;
    void *event_id;
} Record;

/* A load that is queued behind another kind takes over only when it runs. */
static void note_work(Context *context, Activity activity) {
    gpu_lock(context->gpu);
    Activity current = operating_point(context->gpu).activity;
    bool waits = current >= COPYING && current != activity && context->pending > 1;
    physics_work(context->gpu, context->process_slot, waits ? AWAKE : activity, 0);
    gpu_unlock(context->gpu);
}

static void note_drained(Context *context) {
    gpu_lock(context->gpu);
    physics_drained(context->gpu, context->process_slot);
    gpu_unlock(context->gpu);
}

static bool is_stalled(const Work *work) { return work->is_stalled && work->is_stalled(work); }

/* Lets other threads in, since one of them may end the stall. */
static void wait_a_moment(void) {
    driver_leave(NULL);
    usleep(10000);
    driver_enter();
}

static void keep_pace(Context *context, double started_at, double seconds, bool is_load) {
    context->modelled_seconds += seconds;
    if (is_load && !node->timing_only) seconds = fmax(seconds, SHORTEST_LOAD_SECONDS);
    context->busy_until = fmax(context->busy_until, started_at) + seconds;
    if (context->busy_until - monotonic_seconds() < SHORTEST_SLEEP_SECONDS) return;
    struct timespec until = {context->busy_until, fmod(context->busy_until, 1) * 1e9};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

static CUresult run_record(Work *work, Context *context, double *seconds) {
    (void)seconds;
    Handle *handle = handle_find(EVENT, ((Record *)work)->event_id);
    Event *event = handle ? handle->object : NULL;
    if (event && event->sequence == work->sequence) {
        event->pending_on = NULL;
        event->modelled_seconds = context->modelled_seconds;
    }
    return CUDA_SUCCESS;
}

/* The legacy stream and blocking streams wait for each other's earlier work. */
static void run_predecessors(Stream *stream, uint64_t sequence) {
    Context *context = stream->context;
    if (stream->follows_legacy_stream) stream_run_through(&context->legacy_stream, sequence);
    if (stream != &context->legacy_stream) return;
    for (Handle *handle = handles; handle; handle = handle->next)
        if (handle->kind == STREAM && handle->context == context &&
            ((Stream *)handle->object)->follows_legacy_stream)
            stream_run_through(handle->object, sequence);
}

void stream_run_through(Stream *stream, uint64_t sequence) {
    Context *context = stream->context;
    while (stream->first && stream->first->sequence <= sequence) {
        Work *work = stream->first;
        run_predecessors(stream, work->sequence);
        if (stream->first != work) continue;
        if (is_stalled(work)) {
            wait_a_moment();
            continue;
        }
        stream->first = work->next;
        stream->pending--;
        double started_at = monotonic_seconds(), seconds = 0;
        if (context_health(context) == CUDA_SUCCESS)
            context->sticky_error = work->run(work, context, &seconds);
        else if (work->run == run_record) run_record(work, context, &seconds);
        if (seconds) {
            keep_pace(context, started_at, seconds, work->is_load);
            note_work(context, AWAKE);
        }
        free(work);
        if (--context->pending == 0) note_drained(context);
    }
}

CUresult stream_find(Context *context, CUstream id, Stream **stream) {
    *stream = &context->legacy_stream;
    if (!id || id == CU_STREAM_LEGACY) return CUDA_SUCCESS;
    Handle *handle = handle_find(STREAM, id);
    REQUIRE(handle && handle->context == context, INVALID_HANDLE);
    *stream = handle->object;
    return CUDA_SUCCESS;
}

void stream_enqueue(Stream *stream, Work *work, Activity activity) {
    static uint64_t last_sequence;
    if (stream->pending >= MAX_PENDING) stream_run_through(stream, stream->first->sequence);
    work->sequence = ++last_sequence;
    work->next = NULL;
    if (stream->first) stream->last->next = work;
    else stream->first = work;
    stream->last = work;
    stream->pending++;
    stream->context->pending++;
    if (activity != IDLE) note_work(stream->context, activity);
}

CUresult stream_finish(Stream *stream) {
    if (stream == &stream->context->legacy_stream) run_predecessors(stream, UINT64_MAX);
    stream_run_through(stream, UINT64_MAX);
    return context_health(stream->context);
}

CUresult context_finish(Context *context) {
    for (Handle *handle = handles; handle; handle = handle->next)
        if (handle->kind == STREAM && handle->context == context)
            stream_run_through(handle->object, UINT64_MAX);
    return stream_finish(&context->legacy_stream);
}

/* Before memory goes away: a copy queued in any context may use it. */
void finish_all_contexts(void) {
    for (Context *context = contexts; context < contexts + device_count; context++)
        if (context->retain_count) context_finish(context);
}

CUresult cuStreamCreate(CUstream *id, unsigned int flags) {
    ENTER_CONTEXT();
    REQUIRE(id && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    Stream *stream = calloc(1, sizeof *stream);
    *id = handle_create(STREAM, context, stream);
    *stream = (Stream){.context = context, .follows_legacy_stream = flags == CU_STREAM_DEFAULT};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream id) {
    ENTER();
    Handle *handle = handle_find(STREAM, id);
    REQUIRE(handle, INVALID_HANDLE);
    CUresult status = stream_finish(handle->object);
    handle_destroy(handle);
    return status;
}

/* Waiting, unlike queueing, works from any context. */
static CUresult find_any_stream(CUstream id, Stream **stream) {
    Handle *handle = handle_find(STREAM, id);
    Context *context = handle ? handle->context : NULL;
    if (!context) TRY(current_context(&context));
    return stream_find(context, id, stream);
}

CUresult cuStreamSynchronize(CUstream id) {
    ENTER();
    Stream *stream;
    TRY(find_any_stream(id, &stream));
    return stream_finish(stream);
}

/* Each poll does one piece of the work, so that polling ends, but never at the first try. */
static CUresult poll(Stream *stream) {
    if (!is_stalled(stream->first)) stream_run_through(stream, stream->first->sequence);
    TRY(context_health(stream->context));
    return CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream id) {
    ENTER();
    Stream *stream;
    TRY(find_any_stream(id, &stream));
    return stream->first ? poll(stream) : context_health(stream->context);
}

CUresult cuEventCreate(CUevent *id, unsigned int flags) {
    ENTER_CONTEXT();
    REQUIRE(id && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)), INVALID_VALUE);
    Event *event = calloc(1, sizeof *event);
    *id = handle_create(EVENT, context, event);
    event->is_timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

#define ENTER_EVENT(id)                      \
    ENTER();                                 \
    Handle *handle = handle_find(EVENT, id); \
    REQUIRE(handle, INVALID_HANDLE);         \
    __attribute__((unused)) Event *event = handle->object

CUresult cuEventDestroy(CUevent id) {
    ENTER_EVENT(id);
    CUresult status = context_health(handle->context);
    handle_destroy(handle);
    return status;
}

CUresult cuEventRecord(CUevent id, CUstream stream_id) {
    ENTER_EVENT(id);
    Stream *stream;
    TRY(find_any_stream(stream_id, &stream));
    REQUIRE(stream->context == handle->context, INVALID_HANDLE);
    TRY(context_health(stream->context));
    Record *record = malloc(sizeof *record);
    REQUIRE(record, OUT_OF_MEMORY);
    *record = (Record){.work.run = run_record, .event_id = id};
    stream_enqueue(stream, &record->work, IDLE);
    event->is_recorded = true;
    event->pending_on = stream;
    event->sequence = record->work.sequence;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent id) {
    ENTER_EVENT(id);
    if (event->pending_on) stream_run_through(event->pending_on, event->sequence);
    return context_health(handle->context);
}

CUresult cuEventQuery(CUevent id) {
    ENTER_EVENT(id);
    return event->pending_on ? poll(event->pending_on) : context_health(handle->context);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start_id, CUevent end_id) {
    ENTER();
    REQUIRE(milliseconds, INVALID_VALUE);
    Handle *start_handle = handle_find(EVENT, start_id), *end_handle = handle_find(EVENT, end_id);
    REQUIRE(start_handle && end_handle && start_handle->context == end_handle->context, INVALID_HANDLE);
    TRY(context_health(start_handle->context));
    Event *start = start_handle->object, *end = end_handle->object;
    REQUIRE(start->is_timed && start->is_recorded && end->is_timed && end->is_recorded, INVALID_HANDLE);
    REQUIRE(!start->pending_on && !end->pending_on, NOT_READY);
    *milliseconds = (end->modelled_seconds - start->modelled_seconds) * 1000;
    return CUDA_SUCCESS;
}
