//! cuSPARSE's generic interface.

mod descriptors;
mod handles;
mod products;

use super::prelude::*;

pub fn declare(table: &mut Table) {
    descriptors::declare(table);
    handles::declare(table);
    products::declare(table);
}
