//! `exercise.toml`

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::element::Element;
use crate::formula::{Formula, Scalars};

/// A gibibyte of floats.
const MAX_LENGTH: f64 = (1 << 28) as f64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: u32,
    pub name: String,
    pub title: String,
    pub minutes: u32,
    pub target: f64,
    #[serde(default)]
    pub hints: Vec<String>,
    /// With none, the answer is a `solve`, which launches any kernels.
    pub kernel: Option<String>,
    pub bytes: Formula,
    #[serde(default)]
    pub operations: Formula,
    /// Those that tensor cores can do.
    pub tensor_operations: Option<Formula>,
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    pub tolerance: Tolerance,
    pub cases: Cases,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub element: Element,
    /// `None` for a scalar.
    pub buffer: Option<Use>,
    pub length: Option<Formula>,
    /// In place of `length`: the size along each axis, the slowest first.
    pub shape: Option<Vec<Formula>>,
    /// Of an input's values, with both ends.
    pub range: Option<[Formula; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Use {
    Input,
    Output,
    InPlace,
    Total,
    Scratch,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    #[serde(default)]
    pub absolute: Formula,
    #[serde(default)]
    pub relative: Formula,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    pub public: Vec<Setting>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<Setting>,
    pub timed: Setting,
}

/// A case, as the manifest has it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// It has `.npy` files. The hyphen keeps the key apart from any parameter's name.
    #[serde(rename = "data-folder")]
    pub data_folder: Option<String>,
    #[serde(flatten)]
    pub scalars: Scalars,
}

/// A case, with every formula worked out.
pub struct Layout {
    pub buffers: Vec<Buffer>,
    pub bytes: f64,
    pub operations: f64,
    pub tensor_operations: f64,
    pub absolute: f64,
    pub relative: f64,
}

pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub used_as: Use,
    pub length: usize,
    pub shape: Vec<usize>,
    pub range: [f64; 2],
}

pub fn is_exercise_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn require(holds: bool, problem: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

impl Use {
    pub fn is_input(self) -> bool {
        matches!(self, Self::Input | Self::InPlace)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Output | Self::InPlace | Self::Total)
    }
}

impl Parameter {
    pub fn cpp_type(&self) -> String {
        let element = self.element.cpp_name();
        match self.buffer {
            None => element.into(),
            Some(Use::Input) => format!("const {element}*"),
            Some(_) => format!("{element}*"),
        }
    }

    fn validate(&self) -> Result<(), String> {
        let Self { name, element, buffer, length, shape, range } = self;
        require(is_identifier(name), format!("`{name}` cannot be a parameter's name"))?;
        let sizes = usize::from(length.is_some()) + usize::from(shape.is_some());
        require(
            sizes == usize::from(buffer.is_some()),
            format!("`{name}` needs both `buffer` and `length` (or `shape`), or neither"),
        )?;
        require(
            buffer.is_some() || matches!(element, Element::Int | Element::Float | Element::Double),
            format!("`{name}` is a scalar, so its `type` is int, float or double"),
        )?;
        let is_input = buffer.is_some_and(Use::is_input);
        require(is_input || range.is_none(), format!("`{name}` is no input: drop `range`"))
    }
}

impl Buffer {
    /// In a case's data folder.
    pub fn input_file(&self) -> String {
        format!("{}.npy", self.name)
    }

    pub fn answer_file(&self) -> String {
        let stage = if self.used_as == Use::InPlace { ".after" } else { "" };
        format!("{}{stage}.npy", self.name)
    }
}

impl Cases {
    pub fn all(&self) -> impl Iterator<Item = &Setting> {
        self.public.iter().chain(&self.secret).chain([&self.timed])
    }
}

impl Manifest {
    pub fn validate(&self) -> Result<(), String> {
        require(is_exercise_name(&self.name), "`name` takes small letters, digits and hyphens")?;
        require(
            self.kernel.as_deref().is_none_or(is_identifier),
            "`kernel` must be a C++ function's name",
        )?;
        let is_share = self.target > 0.0 && self.target < 1.0;
        require(is_share, "`target` is a share between 0 and 1, such as 0.8")?;
        require(self.hints.len() <= 3, "there may be at most three `hints`")?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            parameter.validate()?;
            let name = &parameter.name;
            let is_new = self.parameters[..index].iter().all(|earlier| earlier.name != *name);
            require(is_new, format!("two parameters are called `{name}`"))?;
        }
        let has_output = self.parameters.iter().any(|one| one.buffer.is_some_and(Use::is_output));
        require(
            has_output,
            "no parameter has `buffer = \"output\"`, `\"in-place\"` or `\"total\"`",
        )?;
        require(!self.cases.public.is_empty(), "`cases.public` needs a case")?;
        self.cases.all().try_for_each(|setting| {
            let place = |problem| format!("{problem} (in the case {})", self.size(setting));
            let is_inside = setting.data_folder.as_ref().is_none_or(|folder| {
                Path::new(folder).components().all(|part| matches!(part, Component::Normal(_)))
            });
            require(
                is_inside,
                "`data-folder` must lie inside the exercise's folder, as `data/a` does",
            )
            .and_then(|()| self.layout(&setting.scalars).map(drop))
            .map_err(place)
        })
    }

    /// Such as `m = 3, n = 5`.
    pub fn size(&self, Setting { data_folder, scalars }: &Setting) -> String {
        let shown = self
            .parameters
            .iter()
            .filter_map(|Parameter { name, .. }| Some(format!("{name} = {}", scalars.get(name)?)));
        let data = data_folder.iter().map(|folder| format!("the data of {folder}"));
        shown.chain(data).collect::<Vec<_>>().join(", ")
    }

    /// The names of the scalars that are whole numbers.
    pub fn sizes(&self) -> impl Iterator<Item = &str> {
        let scalars = self.parameters.iter().filter(|parameter| parameter.buffer.is_none());
        scalars.filter(|scalar| scalar.element == Element::Int).map(|scalar| scalar.name.as_str())
    }

    /// Those that a data folder may hold.
    pub fn data_file_names(&self) -> Vec<String> {
        let layout = self.layout(&self.cases.timed.scalars).expect("the cases are validated");
        let mut names = Vec::new();
        for buffer in &layout.buffers {
            names.extend(buffer.used_as.is_input().then(|| buffer.input_file()));
            names.extend(buffer.used_as.is_output().then(|| buffer.answer_file()));
        }
        names
    }

    pub fn layout(&self, scalars: &Scalars) -> Result<Layout, String> {
        let declared = || self.parameters.iter().filter(|parameter| parameter.buffer.is_none());
        for name in scalars.keys() {
            let is_known = declared().any(|parameter| parameter.name == *name);
            require(is_known, format!("`{name}` is not a scalar parameter"))?;
        }
        for Parameter { name, element, .. } in declared() {
            let value = *scalars.get(name).ok_or(format!("`{name}` has no value"))?;
            let fits = *element != Element::Int || element.holds(value);
            require(fits, format!("`{name}` is an `int`, which {value} is not"))?;
        }
        let amount = |name: &str, formula: &Formula| match formula.value(scalars)? {
            value if value.is_finite() && value >= 0.0 => Ok(value),
            value => Err(format!("`{name}` comes to {value}")),
        };
        let buffers = self
            .parameters
            .iter()
            .filter_map(|parameter| Some(buffer(parameter, parameter.buffer?, scalars)));
        let layout = Layout {
            buffers: buffers.collect::<Result<_, _>>()?,
            bytes: amount("bytes", &self.bytes)?,
            operations: amount("operations", &self.operations)?,
            tensor_operations: amount(
                "tensor_operations",
                &self.tensor_operations.clone().unwrap_or_default(),
            )?,
            absolute: amount("tolerance.absolute", &self.tolerance.absolute)?,
            relative: amount("tolerance.relative", &self.tolerance.relative)?,
        };
        require(layout.bytes > 0.0, "`bytes` comes to 0").map(|()| layout)
    }
}

fn buffer(parameter: &Parameter, used_as: Use, scalars: &Scalars) -> Result<Buffer, String> {
    let Parameter { name, element, range, .. } = parameter;
    let formulas = parameter.length.iter().chain(parameter.shape.iter().flatten());
    let sizes = formulas.map(|size| size.value(scalars)).collect::<Result<Vec<_>, _>>()?;
    let length: f64 = sizes.iter().product();
    for size in sizes.iter().chain([&length]) {
        require(
            size.fract() == 0.0 && (1.0..=MAX_LENGTH).contains(size),
            format!("`{name}` has the length {size}, not a whole number from 1 to {MAX_LENGTH}"),
        )?;
    }
    let range = match range {
        Some([low, high]) => [low.value(scalars)?, high.value(scalars)?],
        None if element.is_integer() => [0.0, 255.0],
        None => [-1.0, 1.0],
    };
    let is_sound = range[0] <= range[1] && range.iter().all(|end| end.is_finite());
    require(is_sound, format!("the `range` of `{name}` must go from low to high"))?;
    let is_narrow = element.bytes() < 4;
    require(
        !is_narrow || range.iter().all(|&end| element.holds(end)),
        format!("the `range` of `{name}` does not fit its type"),
    )?;
    let shape = sizes.into_iter().map(|size| size as usize).collect();
    Ok(Buffer {
        name: name.clone(),
        element: *element,
        used_as,
        length: length as usize,
        shape,
        range,
    })
}
