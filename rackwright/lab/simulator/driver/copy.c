/* CUDA: copies and fills. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cuda_internal.h"

/* A smaller copy within a card is over before its draw can rise. */
#define SMALLEST_LOAD_BYTES MIB

typedef struct {
    Work work;
    Span to, from;
    size_t size;
    double bytes_per_second;
    bool arrives_damaged;
    uint8_t staged[];
} Copy;

typedef struct {
    Work work;
    Span to;
    size_t size;
    uint32_t word;
} Fill;

static Context *owner(Span span) {
    return span.allocation && !span.allocation->is_pinned_host ? span.allocation->context : NULL;
}

static double copy_bytes_per_second(const Context *context, Span to, Span from) {
    const Context *source = owner(from), *target = owner(to);
    if (!source || !target) {
        const Card *card = &(source ? source : target ? target : context)->gpu->card;
        return card->host_bytes_per_second * (to.allocation && from.allocation ? 1 : STAGED_SHARE);
    }
    const Card *a = &source->gpu->card, *b = &target->gpu->card;
    if (source == target) return a->memory_bytes_per_second / 2; /* each byte is read and written */
    if (source->peer_enabled[target - contexts] || target->peer_enabled[source - contexts])
        return fmin(a->peer_bytes_per_second, b->peer_bytes_per_second);
    return fmin(a->host_bytes_per_second, b->host_bytes_per_second) * STAGED_SHARE;
}

static CUresult run_copy(Work *work, Context *context, double *seconds) {
    Copy *copy = (Copy *)work;
    *seconds = copy->size / copy->bytes_per_second;
    if (work->is_load) {
        gpu_lock(context->gpu);
        physics_work(context->gpu, context->process_slot, COPYING, *seconds);
        *seconds /= operating_point(context->gpu).speed * driver_speed();
        gpu_unlock(context->gpu);
    }
    if (node->timing_only) {
        /* Nothing was computed, so nothing that comes back may look right. */
        if (!owner(copy->to)) fill_words(copy->to.bytes, MIN(copy->size, MIB), copy->from.allocation->poison);
        return CUDA_SUCCESS;
    }
    memmove(copy->to.bytes, copy->from.bytes, copy->size);
    if (copy->arrives_damaged) copy->to.bytes[copy->size / 3] ^= 0x10;
    after_write(copy->to.allocation);
    return CUDA_SUCCESS;
}

static CUresult enqueue_copy(Context *context, Span to, Span from, size_t size, CUstream handle, bool waits) {
    Stream *stream;
    TRY(stream_find(context, handle, &stream));
    Context *source = owner(from), *target = owner(to);
    if (source) TRY(context_health(source));
    if (target) TRY(context_health(target));
    /* As documented, a pageable source is read before the call returns, and a pageable target is written. */
    waits |= !to.allocation;
    size_t staged_bytes = from.allocation || waits || node->timing_only ? 0 : size;
    Copy *copy = malloc(sizeof *copy + staged_bytes);
    REQUIRE(copy, OUT_OF_MEMORY);
    *copy = (Copy){
        .work.run = run_copy,
        .work.is_load = source == context && target == context && size >= SMALLEST_LOAD_BYTES,
        .to = to,
        .from = from,
        .size = size,
        .bytes_per_second = copy_bytes_per_second(context, to, from),
        .arrives_damaged = source && target && source != target && source->gpu->faults.corrupt_peer,
    };
    if (staged_bytes) copy->from.bytes = memcpy(copy->staged, from.bytes, size);
    stream_enqueue(stream, &copy->work, copy->work.is_load ? COPYING : AWAKE);
    return waits ? stream_finish(stream) : CUDA_SUCCESS;
}

static CUresult host_to_device(CUdeviceptr target, const void *source, size_t size, CUstream stream,
                               bool waits) {
    ENTER_CONTEXT();
    if (!size) return CUDA_SUCCESS;
    Span to, from;
    TRY(device_span(target, size, &to));
    TRY(host_span(source, size, &from));
    REQUIRE(owner(to), INVALID_VALUE);
    return enqueue_copy(context, to, from, size, stream, waits);
}

static CUresult device_to_host(void *target, CUdeviceptr source, size_t size, CUstream stream, bool waits) {
    ENTER_CONTEXT();
    if (!size) return CUDA_SUCCESS;
    Span to, from;
    TRY(host_span(target, size, &to));
    TRY(device_span(source, size, &from));
    REQUIRE(owner(from), INVALID_VALUE);
    return enqueue_copy(context, to, from, size, stream, waits);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    return host_to_device(to, from, size, NULL, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    return host_to_device(to, from, size, stream, false);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    return device_to_host(to, from, size, NULL, true);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    return device_to_host(to, from, size, stream, false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
    ENTER_CONTEXT();
    if (!size) return CUDA_SUCCESS;
    Span to, from;
    TRY(device_span(target, size, &to));
    TRY(device_span(source, size, &from));
    return enqueue_copy(context, to, from, size, stream, false);
}

/* Despite their names, this and the fills below do not wait for the card. */
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return cuMemcpyDtoDAsync(to, from, size, NULL);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_handle, CUdeviceptr source,
                           CUcontext source_handle, size_t size, CUstream stream) {
    ENTER_CONTEXT();
    Context *target_context, *source_context;
    TRY(context_from_handle(target_handle, &target_context));
    TRY(context_from_handle(source_handle, &source_context));
    if (!size) return CUDA_SUCCESS;
    Span to, from;
    TRY(device_span(target, size, &to));
    TRY(device_span(source, size, &from));
    REQUIRE(owner(to) == target_context && owner(from) == source_context, INVALID_VALUE);
    return enqueue_copy(context, to, from, size, stream, false);
}

static CUresult run_fill(Work *work, Context *context, double *seconds) {
    Fill *fill = (Fill *)work;
    *seconds = fill->size / context->gpu->card.memory_bytes_per_second;
    if (!node->timing_only) fill_words(fill->to.bytes, fill->size, fill->word);
    after_write(fill->to.allocation);
    return CUDA_SUCCESS;
}

static CUresult enqueue_fill(CUdeviceptr target, uint32_t word, size_t count, size_t element_bytes,
                             CUstream handle) {
    ENTER_CONTEXT();
    Stream *stream;
    TRY(stream_find(context, handle, &stream));
    if (!count) return CUDA_SUCCESS;
    REQUIRE(target % element_bytes == 0 && count <= SIZE_MAX / element_bytes, INVALID_VALUE);
    Span to;
    TRY(device_span(target, count * element_bytes, &to));
    REQUIRE(is_reachable(context, to.allocation), INVALID_VALUE);
    Fill *fill = malloc(sizeof *fill);
    REQUIRE(fill, OUT_OF_MEMORY);
    *fill = (Fill){.work.run = run_fill, .to = to, .size = count * element_bytes, .word = word};
    stream_enqueue(stream, &fill->work, AWAKE);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return enqueue_fill(to, value * 0x01010101u, count, 1, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned int value, size_t count, CUstream stream) {
    return enqueue_fill(to, value, count, 4, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    return cuMemsetD8Async(to, value, count, NULL);
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned int value, size_t count) {
    return cuMemsetD32Async(to, value, count, NULL);
}
