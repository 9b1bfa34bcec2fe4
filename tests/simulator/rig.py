"""Thin helpers over NVIDIA's bindings. They use nothing of the product but its kernel source."""

import ctypes
import multiprocessing
import os
import time
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import numpy as np
import pynvml as nvml
import pytest
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc
from nvmath.bindings import cublas

from rackwright.lab.simulator.environment import STATE_VARIABLE
from rackwright.lab.simulator.state import read_gpus

MIB = 1 << 20
FP32, FP16, BF16 = 0, 2, 14  # cudaDataType
KERNELS = (resources.files("qual") / "hardware" / "kernels.cu").read_bytes()


def ok(result):
    status, *values = result
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def error(result):
    return result[0].name.removeprefix("CUDA_ERROR_")


def state_path():
    return Path(os.environ[STATE_VARIABLE])


def host_root():
    return state_path().with_name("host")


def true_state(index=0):
    return read_gpus(state_path())[index]


def nvml_handle(index=0):
    nvml.nvmlInit()
    return nvml.nvmlDeviceGetHandleByIndex(index)


def field(handle, field_id):
    (answer,) = nvml.nvmlDeviceGetFieldValues(handle, [field_id])
    return answer


def instant_watts(handle):
    return field(handle, nvml.NVML_FI_DEV_POWER_INSTANT).value.uiVal / 1000


@contextmanager
def nvml_error(code):
    with pytest.raises(nvml.NVMLError) as raised:
        yield
    assert raised.value.value == code, raised.value


@contextmanager
def child_process(target):
    child = multiprocessing.get_context("fork").Process(target=target)
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def compile_kernels(architecture=89, source=KERNELS, ptx=False):
    program = ok(nvrtc.nvrtcCreateProgram(source, b"kernels.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 2, [f"-arch=sm_{architecture}".encode(), b"--no-cache"]))
    size, get = (
        (nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX) if ptx else (nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    )
    image = b" " * ok(size(program))
    ok(get(program, image))
    return image


def pinned(size):
    address = ok(cu.cuMemHostAlloc(size, 0))
    return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)


class Card:
    """A current context, with a stream that does not wait for the legacy one."""

    def __init__(self, ordinal=0):
        ok(cu.cuInit(0))
        self.context = ok(cu.cuDevicePrimaryCtxRetain(ordinal))
        self.use()
        self.stream = ok(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.blas = None

    def use(self):
        ok(cu.cuCtxSetCurrent(self.context))

    def allocate(self, size):
        return int(ok(cu.cuMemAlloc(size)))

    def upload(self, array):
        content = np.frombuffer(array.tobytes(order="F"), np.uint8)
        address = self.allocate(content.size)
        ok(cu.cuMemcpyHtoD(address, content.ctypes.data, content.size))
        return address

    def download(self, address, shape, dtype=np.uint8):
        array = np.zeros(shape, dtype, order="F")
        ok(cu.cuStreamSynchronize(self.stream))
        ok(cu.cuMemcpyDtoH(array.ctypes.data, address, array.nbytes))
        return array

    def seconds(self, work):
        start, end = ok(cu.cuEventCreate(0)), ok(cu.cuEventCreate(0))
        ok(cu.cuEventRecord(start, self.stream))
        work()
        ok(cu.cuEventRecord(end, self.stream))
        ok(cu.cuEventSynchronize(end))
        return ok(cu.cuEventElapsedTime(start, end)) / 1000

    def kernel(self, name):
        return ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(compile_kernels())), name))

    def launch(self, function, *arguments, block=64):
        parameters = (arguments, (ctypes.c_uint64,) * len(arguments))
        return cu.cuLaunchKernel(function, 2, 1, 1, block, 1, 1, 0, self.stream, parameters, 0)

    def gemm(self, a, b, c, m, n, k, *, transpose=(0, 0), strides=None, types=(FP16, FP16), scales=(1, 0)):
        if self.blas is None:
            self.blas = cublas.create()
            cublas.set_stream(self.blas, int(self.stream))
        lda, ldb, ldc = strides or (k if transpose[0] else m, n if transpose[1] else k, m)
        alpha, beta = (ctypes.c_float(scale) for scale in scales)
        cublas.gemm_ex(
            *(self.blas, *transpose, m, n, k, ctypes.addressof(alpha), a, types[0], lda, b, types[0], ldb),
            *(ctypes.addressof(beta), c, types[1], ldc, cublas.ComputeType.COMPUTE_32F, -1),
        )

    def tflops(self, size=256):
        a, b, c = (self.allocate(2 * size * size) for _ in range(3))
        return 2 * size**3 / self.seconds(lambda: self.gemm(a, b, c, size, size, size)) / 1e12

    def memory_gb_per_second(self, size=4 * MIB):
        a, b = self.allocate(size), self.allocate(size)
        return 2 * size / self.seconds(lambda: ok(cu.cuMemcpyDtoDAsync(a, b, size, self.stream))) / 1e9

    def upload_gb_per_second(self, host=None):
        host = pinned(4 * MIB) if host is None else host
        copy = (self.allocate(host.size), host.ctypes.data, host.size, self.stream)
        return host.size / self.seconds(lambda: ok(cu.cuMemcpyHtoDAsync(*copy))) / 1e9

    def burn(self, seconds):
        """Multiply for this long, and leave the card loaded. Returns the driver's status at the end."""
        a, c = self.allocate(512), self.allocate(512)
        event = ok(cu.cuEventCreate(0))
        deadline = None
        while True:
            try:
                self.gemm(a, a, c, 16, 16, 16)
                cu.cuEventRecord(event, self.stream)
                self.gemm(a, a, c, 16, 16, 16)  # so that the queue is never empty
            except cublas.cuBLASError:
                return error(cu.cuStreamSynchronize(self.stream))
            deadline = deadline or time.monotonic() + seconds  # cuBLAS may have taken longer to start
            status = error(cu.cuEventSynchronize(event))
            if time.monotonic() >= deadline:
                return status
            time.sleep(0.005)
