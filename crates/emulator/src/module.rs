//! A parsed PTX module, and a copy of its variables in memory.

use warpcamp_diagnostics::Location;
use warpcamp_ptx::syntax::{self, Initial, ParseError, Statement, Unit, Variable};
use warpcamp_ptx::{Space, function_address};

use crate::code::Translation;
use crate::kernel::Kernel;
use crate::memory::{Buffer, DevicePtr, Memory};

/// The size of the heap behind device `malloc`: CUDA's default.
const HEAP_BYTES: usize = 8 << 20;
const MAX_VARIABLE_BYTES: u64 = 8 << 30;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Syntax(#[from] ParseError),
    #[error("there is no kernel called `{0}`")]
    NoKernel(String),
    #[error("{0} is more than the emulator supports")]
    TooLarge(&'static str),
}

pub struct Module {
    pub(crate) unit: Unit,
    /// For each of the unit's origins, the innermost place that is in the user's own files.
    pub(crate) locations: Vec<Option<Location>>,
}

/// A module whose variables have been given addresses.
#[derive(Clone)]
pub struct Instance {
    /// By the unit's variables; a shared one has none.
    pub(crate) addresses: Vec<DevicePtr>,
    pub(crate) heap: Option<DevicePtr>,
}

impl Instance {
    /// The buffer behind device `malloc`, if the module uses that.
    pub fn heap(&self) -> Option<DevicePtr> {
        self.heap
    }
}

impl Module {
    /// `user_file` gives the name to report for a source path, or `None` for a library's header,
    /// whose code is then reported at the line that called it.
    pub fn parse(ptx: &str, user_file: impl Fn(&str) -> Option<String>) -> Result<Self, LoadError> {
        let mut unit = syntax::parse(ptx)?;
        let is_users = |file| unit.files.get(&file).is_some_and(|path| user_file(path).is_some());
        unit.local_arrays.retain(|array| is_users(array.file));
        if unit.variables.iter().map(|variable| variable.bytes).fold(0, u64::saturating_add)
            > MAX_VARIABLE_BYTES
        {
            return Err(LoadError::TooLarge("the size of the `__device__` variables"));
        }
        let mut locations: Vec<Option<Location>> = Vec::new();
        for origin in &unit.origins {
            let file = unit.files.get(&origin.file).and_then(|path| user_file(path));
            let own = file.map(|file| Location { file, line: origin.line });
            locations.push(own.or_else(|| locations[origin.inlined_at?].clone()));
        }
        Ok(Self { unit, locations })
    }

    /// The kernels' names, as the PTX spells them.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.unit
            .functions
            .iter()
            .filter(|function| function.is_kernel)
            .map(|function| function.name.as_str())
    }

    /// Whether this function is defined in one of the user's files, and not in a library's header.
    pub fn is_users(&self, name: &str) -> bool {
        let first_origin = || {
            let body = self.unit.functions[self.unit.definition_of(name)?].body.as_ref()?;
            body.iter().find_map(|statement| match statement {
                Statement::Instruction(instruction) => instruction.origin,
                _ => None,
            })
        };
        let Some(mut origin) = first_origin() else { return false };
        while let Some(caller) = self.unit.origins[origin].inlined_at {
            origin = caller;
        }
        self.locations[origin].is_some()
    }

    /// The name of the kernel whose address device code has taken.
    pub fn kernel_at(&self, address: u64) -> Option<&str> {
        let mut functions = self.unit.functions.iter().enumerate();
        let (_, function) = functions.find(|(index, _)| function_address(*index) == address)?;
        function.is_kernel.then_some(&function.name)
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel, LoadError> {
        self.translate(name, Translation::Fast)
    }

    /// The kernel with nothing hoisted, merged or vectorised. It is far slower, and is what the
    /// results and the fuel of [`Self::kernel`] are tested against.
    pub fn literal_kernel(&self, name: &str) -> Result<Kernel, LoadError> {
        self.translate(name, Translation::Literal)
    }

    /// The kernel as it runs once it has run for a while: in machine code, where the host allows.
    pub fn compiled_kernel(&self, name: &str) -> Result<Kernel, LoadError> {
        self.translate(name, Translation::Compiled)
    }

    fn translate(&self, name: &str, translation: Translation) -> Result<Kernel, LoadError> {
        let index =
            self.unit.definition_of(name).filter(|&index| self.unit.functions[index].is_kernel);
        Kernel::decode(self, index.ok_or_else(|| LoadError::NoKernel(name.into()))?, translation)
    }

    /// Allocates and initialises the module's `__device__` and `__constant__` variables.
    pub fn instantiate(&self, memory: &mut Memory) -> Instance {
        let addresses = self.place_variables(memory, |_| None);
        let has_heap = self.unit.functions.iter().any(|function| function.name == "malloc");
        Instance {
            addresses,
            heap: has_heap.then(|| memory.allocate(Buffer::zeroed("the heap", HEAP_BYTES))),
        }
    }

    /// An instance that uses the variables of another build of the same source, as they are now.
    /// `None` if one that the host or a kernel has to fill in is missing here.
    pub fn instantiate_over(
        &self,
        other: &Self,
        instance: &Instance,
        memory: &mut Memory,
    ) -> Option<Instance> {
        let theirs = || other.unit.variables.iter().zip(&instance.addresses);
        let is_missing = |variable: &Variable| {
            variable.space != Space::Shared
                && variable.initial.is_empty()
                && !self.unit.variables.contains(variable)
        };
        if other.unit.variables.iter().any(is_missing) {
            return None;
        }
        let addresses = self.place_variables(memory, |variable| {
            theirs().find(|(same, _)| *same == variable).map(|(_, &address)| address)
        });
        Some(Instance { addresses, heap: instance.heap })
    }

    /// Allocates and initialises each variable for which there is no `existing` one.
    fn place_variables(
        &self,
        memory: &mut Memory,
        existing: impl Fn(&Variable) -> Option<DevicePtr>,
    ) -> Vec<DevicePtr> {
        let place = |variable: &Variable| match (existing(variable), variable.space) {
            (Some(address), _) => address,
            (None, Space::Shared) => DevicePtr::NULL,
            (None, space) => memory.allocate(Buffer {
                read_only: space == Space::Const,
                ..Buffer::zeroed(&variable.source_name(), variable.bytes as usize)
            }),
        };
        let addresses: Vec<_> = self.unit.variables.iter().map(place).collect();
        let placed = self.unit.variables.iter().zip(&addresses);
        for (variable, &address) in placed.filter(|(variable, _)| existing(variable).is_none()) {
            let bytes = |initial| self.initial_value(initial, variable, &addresses).to_le_bytes();
            let size = variable.ty.bytes() as usize;
            let image: Vec<u8> = variable
                .initial
                .iter()
                .flat_map(|initial| bytes(initial).into_iter().take(size))
                .collect();
            memory.write(address, &image);
        }
        addresses
    }

    /// Whether it declares a variable of this name in the PTX.
    pub fn has_variable(&self, name: &str) -> bool {
        self.unit.variables.iter().any(|variable| variable.name == name)
    }

    /// Where a `__device__` or `__constant__` variable is, by its name in the PTX or in the source.
    pub fn variable(&self, instance: &Instance, name: &str) -> Option<DevicePtr> {
        let placed = self.unit.variables.iter().zip(&instance.addresses);
        let mut placed = placed.filter(|(variable, _)| variable.space != Space::Shared);
        let found = placed.clone().find(|(variable, _)| variable.name == name);
        let found = found.or_else(|| placed.find(|(variable, _)| variable.source_name() == name));
        found.map(|(_, &address)| address)
    }

    /// Makes the instance's kernels look for a variable at another address.
    pub fn move_variable(&self, instance: &mut Instance, name: &str, to: DevicePtr) {
        let placed = self.unit.variables.iter().zip(&mut instance.addresses);
        placed.filter(|(variable, _)| variable.name == name).for_each(|(_, from)| *from = to);
    }

    fn initial_value(
        &self,
        initial: &Initial,
        variable: &Variable,
        addresses: &[DevicePtr],
    ) -> u128 {
        match initial {
            Initial::Number(number) => number.bits(variable.ty).into(),
            Initial::Address { symbol, offset, byte } => {
                let variable =
                    self.unit.variables.iter().position(|variable| variable.name == *symbol);
                let address = variable.map(|index| addresses[index].0);
                let address =
                    address.or_else(|| self.unit.definition_of(symbol).map(function_address));
                (address.unwrap_or(0).wrapping_add_signed(*offset) >> (8 * byte.unwrap_or(0)))
                    .into()
            }
        }
    }
}
