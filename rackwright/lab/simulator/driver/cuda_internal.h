/* What the parts of the simulated CUDA driver share. One mutex guards all of it. */
#pragma once
#include <cuda.h>

#include "cpu_kernels.h"
#include "gemm.h"
#include "node.h"
#include "physics.h"

#pragma GCC visibility push(hidden)

typedef struct Allocation Allocation;
typedef struct Context Context;
typedef struct Event Event;
typedef struct Stream Stream;
typedef struct Work Work;

struct Allocation {
    Allocation *next;
    Context *context;
    uint64_t address; /* what the caller holds; for device memory, not a host address */
    size_t size;
    uint8_t *bytes;
    uint32_t poison;
    bool is_pinned_host, is_backed;
    /* Offsets of the faulty cells that it holds, or NOWHERE. See cells.c. */
    size_t stuck_byte, bad_byte, aliased_pages[2];
};

/* A checked range of memory. Pageable host memory has no allocation. */
typedef struct {
    Allocation *allocation;
    uint8_t *bytes;
} Span;

struct Stream {
    Context *context;
    bool follows_legacy_stream;
    Work *first, *last;
    int pending;
};

/* A device's primary context. */
struct Context {
    Gpu *gpu;
    int retain_count, process_slot;
    int pending; /* in all its streams */
    bool has_run_gemm;
    CUresult sticky_error;
    uint64_t first_page;      /* physical; what lies below was taken when the context was made */
    Allocation **page_owners; /* from first_page up */
    int aliased_cells;        /* a file, or 0 until it is needed */
    bool peer_enabled[MAX_GPUS];
    Stream legacy_stream;
    double modelled_seconds; /* what events report: the sum of the work done so far */
    double busy_until;       /* on the wall clock, so that work never ends sooner than modelled */
};

/* One queued operation. Each kind has a struct that starts with this one. */
struct Work {
    CUresult (*run)(Work *work, Context *context, double *modelled_seconds);
    bool (*is_stalled)(const Work *work); /* for work that depends on other cards */
    Work *next;
    uint64_t sequence;
    bool is_load; /* a GEMM or a large copy, which callers repeat until a time is up */
};

/* Streams, events, modules and functions are handed out as numbers that are never reused. */
typedef enum { STREAM, EVENT, MODULE, FUNCTION } HandleKind;
typedef struct Handle {
    struct Handle *next;
    void *id;
    HandleKind kind;
    Context *context;
    void *object;
} Handle;

extern Handle *handles;
extern Context contexts[MAX_GPUS];
extern int device_count;

/* device.c */
CUresult driver_enter(void);
void driver_leave(const CUresult *unused);
bool can_access_peer(const Context *from, const Context *to);
__attribute__((format(printf, 1, 2))) void explain(const char *format, ...);

/* context.c */
CUresult current_context(Context **context);
CUresult context_from_handle(CUcontext handle, Context **context);
CUresult context_health(Context *context);
void *handle_create(HandleKind kind, Context *context, void *object);
Handle *handle_find(HandleKind kind, const void *id);
void handle_destroy(Handle *handle);

/* stream.c */
CUresult stream_find(Context *context, CUstream handle, Stream **stream);
/* Takes over `work`, which comes from malloc. */
void stream_enqueue(Stream *stream, Work *work, Activity activity);
void stream_run_through(Stream *stream, uint64_t sequence);
CUresult stream_finish(Stream *stream);
CUresult context_finish(Context *context);
void finish_all_contexts(void);

/* memory.c */
Allocation *allocation_at(uint64_t address);
CUresult device_span(uint64_t address, size_t size, Span *span);
CUresult host_span(const void *address, size_t size, Span *span);
bool is_reachable(const Context *context, const Allocation *allocation);
void fill_words(uint8_t *bytes, size_t size, uint32_t word);
void free_allocations(Context *context);

/* cells.c */
void place_in_cells(Allocation *allocation);
void vacate_cells(Allocation *allocation);
bool join_aliased_cells(Allocation *allocation);
void after_write(Allocation *allocation);
void forget_cells(Context *context);

/* multiply.c */
bool multiply(const GemmRequest *gemm, const uint16_t *a, const uint16_t *b, float *product);

#pragma GCC visibility pop

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error

#define TRY(call)                                \
    do {                                         \
        CUresult tried = (call);                 \
        if (tried != CUDA_SUCCESS) return tried; \
    } while (0)

/* Opens an API call: holds the driver's mutex until it returns, and fails before cuInit. */
#define ENTER()                                                               \
    __attribute__((cleanup(driver_leave))) CUresult entered = driver_enter(); \
    TRY(entered)

/* The same for a call that needs a healthy current context, which it declares as `context`. */
#define ENTER_CONTEXT() \
    ENTER();            \
    Context *context;   \
    TRY(current_context(&context))

#define MIB ((size_t)1 << 20)
#define PAGE_BYTES (2 * MIB)
#define NOWHERE SIZE_MAX
/* Pageable memory, and peers without direct access, go through a staging buffer on the host. */
#define STAGED_SHARE 0.5
