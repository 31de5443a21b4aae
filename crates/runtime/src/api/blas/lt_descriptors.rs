//! cuBLASLt's descriptors. Each is a set of numbered attributes.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};

/// Its number, its size in bytes, and its value at first.
#[derive(Clone, Copy)]
pub struct Attribute(u32, u64, i64);

pub trait Schema: Clone + 'static {
    const CREATOR: &'static str;
    const ATTRIBUTES: &'static [Attribute];
    /// The library has attributes up to this number, though we may lack them.
    const LAST: u32;
}

macro_rules! schema {
    ($name:ident, $creator:literal, $last:literal; $($attribute:ident = $fields:expr;)*) => {
        #[derive(Clone)]
        pub struct $name;

        impl $name {
            $(pub const $attribute: Attribute = $fields;)*
        }

        impl Schema for $name {
            const CREATOR: &'static str = $creator;
            const ATTRIBUTES: &'static [Attribute] = &[$(Self::$attribute),*];
            const LAST: u32 = $last;
        }
    };
}

schema! {
    Matmul, "cublasLtMatmulDescCreate", 40;
    COMPUTE_TYPE = Attribute(0, 4, 0);
    SCALE_TYPE = Attribute(1, 4, 0);
    POINTER_MODE = Attribute(2, 4, 0);
    TRANSA = Attribute(3, 4, 0);
    TRANSB = Attribute(4, 4, 0);
    TRANSC = Attribute(5, 4, 0);
    EPILOGUE = Attribute(7, 4, 1);
    BIAS_POINTER = Attribute(8, 8, 0);
    BIAS_BATCH_STRIDE = Attribute(10, 8, 0);
    AUX_POINTER = Attribute(11, 8, 0);
    AUX_LD = Attribute(12, 8, 0);
    AUX_BATCH_STRIDE = Attribute(13, 8, 0);
    SM_COUNT_TARGET = Attribute(15, 4, 0);
    AUX_DATA_TYPE = Attribute(22, 4, -1);
    FAST_ACCUM = Attribute(25, 1, 0);
    BIAS_DATA_TYPE = Attribute(26, 4, -1);
}

schema! {
    MatrixLayout, "cublasLtMatrixLayoutCreate", 13;
    TYPE = Attribute(0, 4, 0);
    ORDER = Attribute(1, 4, 0);
    ROWS = Attribute(2, 8, 0);
    COLUMNS = Attribute(3, 8, 0);
    LD = Attribute(4, 8, 0);
    BATCH_COUNT = Attribute(5, 4, 1);
    BATCH_STRIDE = Attribute(6, 8, 0);
    BATCH_MODE = Attribute(8, 4, 0);
}

schema! {
    Preference, "cublasLtMatmulPreferenceCreate", 15;
    SEARCH_MODE = Attribute(0, 4, 0);
    MAX_WORKSPACE_BYTES = Attribute(1, 8, 0);
    REDUCTION_SCHEME_MASK = Attribute(3, 4, 7);
    MIN_ALIGNMENT_A = Attribute(5, 4, 256);
    MIN_ALIGNMENT_B = Attribute(6, 4, 256);
    MIN_ALIGNMENT_C = Attribute(7, 4, 256);
    MIN_ALIGNMENT_D = Attribute(8, 4, 256);
    MAX_WAVES_COUNT = Attribute(9, 4, 0);
}

#[derive(Clone)]
pub struct Attributes<S>(BTreeMap<u32, i64>, PhantomData<S>);

pub type LtHandle<S> = Handle<Attributes<S>>;

impl<S: Schema> Descriptor for Attributes<S> {
    const CREATOR: &'static str = S::CREATOR;
}

impl<S: Schema> Attributes<S> {
    fn new(values: &[(Attribute, i64)]) -> Self {
        Self(
            values.iter().map(|&(Attribute(number, ..), value)| (number, value)).collect(),
            PhantomData,
        )
    }

    pub fn get(&self, Attribute(number, _, default): Attribute) -> i64 {
        self.0.get(&number).copied().unwrap_or(default)
    }

    /// For one that holds an enum.
    pub fn number(&self, attribute: Attribute) -> u32 {
        self.get(attribute) as u32
    }
}

pub fn declare(table: &mut Table) {
    add(
        table,
        matmul,
        [
            "cublasLtMatmulDescCreate",
            "cublasLtMatmulDescInit_internal",
            "cublasLtMatmulDescDestroy",
            "cublasLtMatmulDescSetAttribute",
            "cublasLtMatmulDescGetAttribute",
        ],
    );
    add(
        table,
        layout,
        [
            "cublasLtMatrixLayoutCreate",
            "cublasLtMatrixLayoutInit_internal",
            "cublasLtMatrixLayoutDestroy",
            "cublasLtMatrixLayoutSetAttribute",
            "cublasLtMatrixLayoutGetAttribute",
        ],
    );
    add(
        table,
        |[]: [u64; 0]| Attributes::<Preference>::new(&[]),
        [
            "cublasLtMatmulPreferenceCreate",
            "cublasLtMatmulPreferenceInit_internal",
            "cublasLtMatmulPreferenceDestroy",
            "cublasLtMatmulPreferenceSetAttribute",
            "cublasLtMatmulPreferenceGetAttribute",
        ],
    );
}

fn matmul([compute, scale]: [i32; 2]) -> Attributes<Matmul> {
    Attributes::new(&[(Matmul::COMPUTE_TYPE, compute.into()), (Matmul::SCALE_TYPE, scale.into())])
}

fn layout((ty, [rows, columns, leading]): (i32, [i64; 3])) -> Attributes<MatrixLayout> {
    Attributes::new(&[
        (MatrixLayout::TYPE, ty.into()),
        (MatrixLayout::ROWS, rows),
        (MatrixLayout::COLUMNS, columns),
        (MatrixLayout::LD, leading),
    ])
}

fn add<S: Schema, A: Argument + 'static>(
    table: &mut Table,
    new: fn(A) -> Attributes<S>,
    [creator, initialiser, destroyer, setter, getter]: [&'static str; 5],
) {
    let create = move |session: &mut Session, out: Out<LtHandle<S>>, arguments| {
        let handle = session.descriptors.create(new(arguments));
        session.memory.write(out, handle)
    };
    let initialise = move |session: &mut Session, place: LtHandle<S>, _size: Ignored, arguments| {
        Status::InvalidValue.unless(place.0 != 0, "the descriptor is a null pointer")?;
        session.descriptors.place(place, new(arguments));
        Ok(())
    };
    let destroy = |session: &mut Session, handle: Option<LtHandle<S>>| {
        handle.map_or(Ok(()), |handle| session.descriptors.destroy(handle))
    };
    table.add(create, &[cublas(creator)]);
    table.add(initialise, &[cublas(initialiser).undocumented()]);
    table.add(destroy, &[cublas(destroyer)]);
    table.add(set::<S>, &[cublas(setter)]);
    table.add(get::<S>, &[cublas(getter)]);
}

fn find<S: Schema>(number: u32) -> CallResult<Attribute> {
    match S::ATTRIBUTES.iter().find(|Attribute(own, ..)| *own == number) {
        Some(&attribute) => Ok(attribute),
        None if number <= S::LAST => {
            Err(CallError::unsupported(format!("attribute {number} of what {} makes", S::CREATOR)))
        }
        None => Err(Status::InvalidValue.because(format!("there is no attribute {number}"))),
    }
}

fn require_size(Attribute(_, size, _): Attribute, given: u64) -> CallResult {
    Status::InvalidValue
        .unless(given == size, &format!("the attribute has {size} bytes, not {given}"))
}

fn set<S: Schema>(
    session: &mut Session,
    handle: LtHandle<S>,
    number: u32,
    value: In<u8>,
    size: u64,
) -> CallResult {
    require_size(find::<S>(number)?, size)?;
    let bytes = session.memory.read_array(value, size as usize)?;
    let (&highest, lower) = bytes.split_last().expect("an attribute has a size");
    let value =
        lower.iter().rfold(i64::from(highest as i8), |value, &it| value << 8 | i64::from(it));
    session.descriptors.get(handle)?.0.insert(number, value);
    Ok(())
}

/// With a size of 0, it only gives the attribute's size.
fn get<S: Schema>(
    session: &mut Session,
    handle: LtHandle<S>,
    number: u32,
    (out, size): (Out<u8>, u64),
    written: Option<Out<u64>>,
) -> CallResult {
    let attribute @ Attribute(_, own_size, _) = find::<S>(number)?;
    let value = session.descriptors.get(handle)?.get(attribute);
    if size > 0 || written.is_none() {
        require_size(attribute, size)?;
        session.memory.write_array(out, &value.to_le_bytes()[..size as usize])?;
    }
    session.memory.write_if_wanted(written, own_size)
}
