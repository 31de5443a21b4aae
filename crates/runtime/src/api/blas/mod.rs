//! cuBLAS and cuBLASLt.

mod arguments;
mod gemm;
mod handles;
mod lt;
mod lt_descriptors;
mod matrices;
mod precision;
mod vectors;

use super::prelude::*;

pub fn declare(table: &mut Table) {
    gemm::declare(table);
    handles::declare(table);
    lt::declare(table);
    lt_descriptors::declare(table);
    matrices::declare(table);
    vectors::declare(table);
}
