/* A GEMM as the card does it: queued, timed by the model, and as wrong as the card's fault makes it. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda_internal.h"
#include "half.h"

/* Prime, so that it does not fall in step with a caller's batches. */
#define GEMMS_PER_FLIP 13
/* A low guess, so that the card reads as loaded all through a product that takes the CPU a long time. */
#define HOST_FLOPS 2e9

typedef struct {
    Work work;
    GemmRequest request;
} Gemm;

static CUresult matrix_span(Context *context, CUdeviceptr address, size_t rows, size_t columns, size_t stride,
                            size_t element_bytes, Span *span) {
    if (!rows || !columns) return CUDA_SUCCESS;
    CUresult status = device_span(address, ((columns - 1) * stride + rows) * element_bytes, span);
    REQUIRE(status != CUDA_ERROR_INVALID_VALUE && is_reachable(context, span->allocation), ILLEGAL_ADDRESS);
    REQUIRE(address % element_bytes == 0, MISALIGNED_ADDRESS);
    return status;
}

static void store(const GemmRequest *gemm, const float *product, void *c) {
    for (size_t column = 0; column < (size_t)gemm->n; column++) {
        const float *sums = product + column * gemm->m;
        float *floats = (float *)c + column * gemm->ldc;
        uint16_t *halves = (uint16_t *)c + column * gemm->ldc;
        for (int row = 0; row < gemm->m; row++) {
            float value = gemm->alpha * sums[row];
            /* With a beta of zero C is not read, so it may hold NaNs. */
            if (gemm->beta)
                value += gemm->beta * (gemm->c_is_float ? floats[row] : half_to_float(halves[row]));
            if (gemm->c_is_float) floats[row] = value;
            else halves[row] = float_to_half(value);
        }
    }
}

static CUresult compute(const GemmRequest *gemm, Span a, Span b, Span c, int corruption, uint64_t call) {
    size_t elements = (size_t)gemm->m * gemm->n, victim = (call * 0x9E3779B97F4A7C15ULL >> 16) % elements;
    float *product = malloc(elements * sizeof *product);
    if (!product || !multiply(gemm, (uint16_t *)a.bytes, (uint16_t *)b.bytes, product)) {
        free(product);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (corruption == CORRUPT_NAN) product[victim] = NAN;
    if (corruption == CORRUPT_CONSTANT)
        for (size_t i = 0; i < elements; i++)
            if ((i / gemm->m + i % gemm->m) % 4 == 0) product[i] += 1 + fabsf(product[i]) / 2;
    store(gemm, product, c.bytes);
    if (corruption == CORRUPT_FLIP && call % GEMMS_PER_FLIP == 0)
        c.bytes[(victim / gemm->m * gemm->ldc + victim % gemm->m) * (gemm->c_is_float ? 4 : 2)] ^= 1;
    after_write(c.allocation);
    free(product);
    return CUDA_SUCCESS;
}

static CUresult run_gemm(Work *work, Context *context, double *seconds) {
    const GemmRequest *gemm = &((Gemm *)work)->request;
    int m = gemm->m, n = gemm->n, k = gemm->k;
    Span a = {0}, b = {0}, c = {0};
    TRY(matrix_span(context, gemm->a, gemm->transpose_a ? k : m, gemm->transpose_a ? m : k, gemm->lda, 2,
                    &a));
    TRY(matrix_span(context, gemm->b, gemm->transpose_b ? n : k, gemm->transpose_b ? k : n, gemm->ldb, 2,
                    &b));
    TRY(matrix_span(context, gemm->c, m, n, gemm->ldc, gemm->c_is_float ? 4 : 2, &c));

    Gpu *gpu = context->gpu;
    double operations = 2.0 * m * n * k;
    gpu_lock(gpu);
    physics_work(gpu, context->process_slot, COMPUTING, 0);
    *seconds = operations / (gpu->card.gemm_flops * operating_point(gpu).speed * driver_speed());
    physics_work(gpu, context->process_slot, COMPUTING,
                 node->timing_only ? *seconds : operations / HOST_FLOPS);
    uint64_t call = ++gpu->gemm_calls;
    if (effective_limit_milliwatts(gpu) > gpu->highest_gemm_limit_milliwatts)
        gpu->highest_gemm_limit_milliwatts = effective_limit_milliwatts(gpu);
    if (!context->has_run_gemm) {
        context->has_run_gemm = true;
        gpu->loads++;
        gpu->load_pid = getpid();
    }
    gpu_unlock(gpu);
    if (node->timing_only) return CUDA_SUCCESS;

    CUresult status = compute(gemm, a, b, c, gpu->faults.corrupt, call);
    gpu_lock(gpu);
    physics_work(gpu, context->process_slot, COMPUTING, 0);
    gpu_unlock(gpu);
    return status;
}

CUresult rackwright_start_blas(void) {
    ENTER_CONTEXT();
    REQUIRE(!context->gpu->faults.cublas_fails, NOT_INITIALIZED);
    return CUDA_SUCCESS;
}

CUresult rackwright_enqueue_gemm(const GemmRequest *request, CUstream stream_id) {
    ENTER_CONTEXT();
    Stream *stream;
    TRY(stream_find(context, stream_id, &stream));
    Gemm *gemm = malloc(sizeof *gemm);
    REQUIRE(gemm, OUT_OF_MEMORY);
    *gemm = (Gemm){.work.run = run_gemm, .work.is_load = true, .request = *request};
    stream_enqueue(stream, &gemm->work, COMPUTING);
    return CUDA_SUCCESS;
}

bool rackwright_is_host_float(const void *pointer) {
    __attribute__((cleanup(driver_leave))) CUresult entered = driver_enter();
    Span span;
    return host_span(pointer, sizeof(float), &span) == CUDA_SUCCESS;
}
