"""FP16 matrix products with FP32 accumulation, through cuBLAS."""

import ctypes

from nvmath.bindings import cublas

from qual.hardware.cuda import Buffer, Device
from qual.hardware.errors import GPU_EXTRA_CURE, CudaError, SetUpError

_CUDA_R_16F = 2  # cudaDataType, in library_types.h
_ONE, _ZERO = ctypes.c_float(1), ctypes.c_float(0)  # FP32 scalars go with FP32 accumulation


class Blas:
    def __init__(self, device: Device) -> None:
        device.make_current()
        try:
            self._handle = cublas.create()
            cublas.set_stream(self._handle, device.stream_handle)
            # Otherwise a kernel that splits a dot product may add the parts in FP16.
            cublas.set_math_mode(self._handle, cublas.Math.DISALLOW_REDUCED_PRECISION_REDUCTION)
        except cublas.cuBLASError as error:
            cure = "Run again with the card idle. If only this card is affected, reset it or reboot."
            raise SetUpError(f"cuBLAS does not start: {error}", cure) from error
        except RuntimeError as error:  # the bindings load the library at their first call
            raise SetUpError("the cuBLAS library cannot be loaded", GPU_EXTRA_CURE) from error

    def version(self) -> str:
        number = cublas.get_version(self._handle)
        return f"{number // 10_000}.{number // 100 % 100}.{number % 100}"

    def multiply(self, a: Buffer, b: Buffer, product: Buffer, *, m: int, n: int, k: int) -> None:
        """Queue product[m, n] = a[m, k] @ b[k, n], all row-major as in NumPy."""
        # cuBLAS is column-major, so it sees each matrix transposed: ask it for b' a'.
        try:
            cublas.gemm_ex(
                *(self._handle, cublas.Operation.N, cublas.Operation.N, n, m, k),
                *(ctypes.addressof(_ONE), b.address, _CUDA_R_16F, n, a.address, _CUDA_R_16F, k),
                *(ctypes.addressof(_ZERO), product.address, _CUDA_R_16F, n),
                *(cublas.ComputeType.COMPUTE_32F, cublas.GemmAlgo.DEFAULT),
            )
        except cublas.cuBLASError as error:
            raise CudaError(f"cublasGemmEx failed with {error}") from error

    def close(self) -> None:
        try:
            cublas.destroy(self._handle)
        except cublas.cuBLASError as error:
            raise CudaError(f"cublasDestroy failed with {error}") from error
