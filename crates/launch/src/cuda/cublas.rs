//! An installed cuBLAS. It is far too large to fetch for two figures.

use std::ffi::{c_int, c_void};

use libloading::Library;

use super::driver::{Allocation, Result};
use super::{CardError, libraries};

/// `cublasSgemm_v2`, as `cublas_api.h` declares it. Device pointers are integers to us.
type Sgemm = unsafe extern "C" fn(
    *mut c_void,
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    *const f32,
    u64,
    c_int,
    u64,
    c_int,
    *const f32,
    u64,
    c_int,
) -> c_int;

/// `cublasGemmEx`, likewise. Each matrix is a pointer, a type and a leading dimension.
type GemmEx = unsafe extern "C" fn(
    *mut c_void,
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    *const f32,
    u64,
    c_int,
    c_int,
    u64,
    c_int,
    c_int,
    *const f32,
    u64,
    c_int,
    c_int,
    c_int,
    c_int,
) -> c_int;

const CUBLAS_OP_N: c_int = 0;
const CUBLAS_OP_T: c_int = 1;
const CUDA_R_16BF: c_int = 14;
const CUBLAS_COMPUTE_32F: c_int = 68;
const CUBLAS_GEMM_DEFAULT: c_int = -1;

pub struct Cublas {
    handle: *mut c_void,
    sgemm: Sgemm,
    gemm_ex: GemmEx,
}

impl Cublas {
    pub fn load() -> Option<Self> {
        // SAFETY: the prototypes are cuBLAS's, and the library is never unloaded.
        libraries::cublas_paths().into_iter().find_map(|path| unsafe {
            let library = Box::leak(Box::new(Library::new(&path).ok()?));
            let create = library
                .get::<unsafe extern "C" fn(*mut *mut c_void) -> c_int>("cublasCreate_v2")
                .ok()?;
            let sgemm = *library.get::<Sgemm>("cublasSgemm_v2").ok()?;
            let gemm_ex = *library.get::<GemmEx>("cublasGemmEx").ok()?;
            let mut handle = std::ptr::null_mut();
            (create(&mut handle) == 0).then_some(Self { handle, sgemm, gemm_ex })
        })
    }

    /// In the default maths mode, which uses no TF32.
    pub fn multiply(&self, n: usize, [a, b, c]: &[Allocation; 3]) -> Result<()> {
        let n = n as c_int;
        // SAFETY: each matrix has n × n floats, and the scalars outlive the call.
        succeeded(unsafe {
            (self.sgemm)(
                self.handle,
                CUBLAS_OP_N,
                CUBLAS_OP_N,
                n,
                n,
                n,
                &1.0,
                a.address,
                n,
                b.address,
                n,
                &0.0,
                c.address,
                n,
            )
        })
    }

    /// With sums in FP32, and both factors stored along k, as a linear layer has them.
    pub fn multiply_bf16(&self, n: usize, [a, b, c]: &[Allocation; 3]) -> Result<()> {
        let n = n as c_int;
        // SAFETY: each matrix has n × n BF16 numbers, and the scalars outlive the call.
        succeeded(unsafe {
            (self.gemm_ex)(
                self.handle,
                CUBLAS_OP_T,
                CUBLAS_OP_N,
                n,
                n,
                n,
                &1.0,
                a.address,
                CUDA_R_16BF,
                n,
                b.address,
                CUDA_R_16BF,
                n,
                &0.0,
                c.address,
                CUDA_R_16BF,
                n,
                CUBLAS_COMPUTE_32F,
                CUBLAS_GEMM_DEFAULT,
            )
        })
    }
}

fn succeeded(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        status => Err(CardError::Cublas(status).into()),
    }
}
