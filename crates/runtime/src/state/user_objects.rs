//! User objects: resources of the program's that live as long as it or a graph refers to them.

use std::collections::BTreeMap;

use crate::handles::UserObjectHandle;
use crate::status::{CallResult, Status};

/// The program's function that frees an object, and its argument.
#[derive(Clone, Copy)]
pub struct Destructor {
    pub function: u64,
    pub data: u64,
}

/// How many references one owner has to each object. The owner is the program, a graph or an
/// executable graph.
#[derive(Clone, Default)]
pub struct References(BTreeMap<UserObjectHandle, u64>);

impl References {
    pub fn has(&self, object: UserObjectHandle) -> bool {
        self.0.contains_key(&object)
    }

    pub fn retain(&mut self, object: UserObjectHandle, count: u64) {
        *self.0.entry(object).or_default() += count;
    }

    pub fn retain_all(&mut self, others: &Self) {
        for (&object, &count) in &others.0 {
            self.retain(object, count);
        }
    }

    pub fn release(&mut self, object: UserObjectHandle, count: u64) -> CallResult {
        let owned = self.0.get(&object).copied().unwrap_or(0);
        Status::InvalidValue.unless(count <= owned, "that is more references than are owned")?;
        if count == owned {
            self.0.remove(&object);
        } else {
            self.0.insert(object, owned - count);
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct UserObjects {
    destructors: BTreeMap<UserObjectHandle, Destructor>,
    pub of_program: References,
}

impl UserObjects {
    /// The program owns its first `count` references.
    pub fn add(&mut self, object: UserObjectHandle, destructor: Destructor, count: u64) {
        self.destructors.insert(object, destructor);
        self.of_program.retain(object, count);
    }

    pub fn require_live(&self, object: UserObjectHandle) -> CallResult {
        let why = "the user object was never created, or has been destroyed";
        Status::InvalidValue.unless(self.destructors.contains_key(&object), why)
    }

    /// Forgets those that neither the program nor any of `graphs` refers to.
    pub fn take_unreferenced(&mut self, graphs: &[&References]) -> Vec<Destructor> {
        let is_referenced =
            |object| self.of_program.has(object) || graphs.iter().any(|graph| graph.has(object));
        let unreferenced = self.destructors.extract_if(.., |&object, _| !is_referenced(object));
        unreferenced.map(|(_, destructor)| destructor).collect()
    }
}
