//! NVML and cuBLAS.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::clock::{DEFAULT_STREAM, Engine};
use crate::driver::{card_name, write_text};
use crate::gpu::gpu;
use crate::script::{SCRIPT, Slowdown};

/// From nvml.h. A T4 or a laptop under load always shows the first.
const SW_POWER_CAP: u64 = 0x4;
const HW_SLOWDOWN: u64 = 0x8;
const HW_POWER_BRAKE_SLOWDOWN: u64 = 0x80;
const CLOCK_MEMORY: c_int = 2;
const CUBLAS_FLOPS_PER_SM_CYCLE: f64 = 100.0;
const BF16_SPEEDUP: f64 = 16.0;

/// It computes nothing. This may be a copy of the file, so it reaches the card through the driver.
unsafe fn multiply(sizes: [c_int; 3], speedup: f64) {
    let flops = 2.0 * sizes.map(f64::from).iter().product::<f64>();
    // SAFETY: the driver is this library, whose `mockCompute` is below.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let compute = driver.get::<unsafe extern "C" fn(f64) -> u32>("mockCompute").unwrap();
        compute(flops / speedup);
    }
}

calls! {
    nvmlInit_v2() {}
    nvmlShutdown() {}
    nvmlDeviceGetHandleByPciBusId_v2(_id: *const c_char, device: *mut usize) { *device = 1 }
    nvmlDeviceGetName(_device: usize, name: *mut c_char, capacity: u32) {
        write_text(&card_name(), name, capacity as usize)
    }
    nvmlDeviceGetClockInfo(_device: usize, clock: c_int, mhz: *mut u32) {
        let card = SCRIPT.card();
        *mhz = if clock == CLOCK_MEMORY { card.memory_mhz } else { card.clock_mhz }
    }
    nvmlDeviceGetUtilizationRates(_device: usize, percents: *mut [u32; 2]) {
        *percents = [SCRIPT.busy_percent, 0]
    }
    nvmlDeviceGetCurrentClocksThrottleReasons(_device: usize, reasons: *mut u64) {
        static ASKED: AtomicUsize = AtomicUsize::new(0);
        let asked = ASKED.fetch_add(1, Ordering::Relaxed);
        *reasons = match SCRIPT.slowdown {
            Some(Slowdown::Braked) => HW_SLOWDOWN | HW_POWER_BRAKE_SLOWDOWN,
            // The first question comes before any work.
            Some(Slowdown::Blip) if asked == 1 => HW_SLOWDOWN,
            _ => SW_POWER_CAP,
        }
    }

    cublasCreate_v2(handle: *mut usize) { *handle = 1 }
    cublasSgemm_v2(_handle: usize, _a: c_int, _b: c_int, m: c_int, n: c_int, k: c_int) {
        multiply([m, n, k], 1.0);
    }
    cublasGemmEx(_handle: usize, _a: c_int, _b: c_int, m: c_int, n: c_int, k: c_int) {
        multiply([m, n, k], BF16_SPEEDUP);
    }
    mockCompute(flops: f64) {
        let card = SCRIPT.card();
        let rate = CUBLAS_FLOPS_PER_SM_CYCLE * f64::from(card.sms) * card.cycles_per_second();
        gpu().clock.queue(DEFAULT_STREAM, Engine::Kernels, flops / rate)
    }
}
