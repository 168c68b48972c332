//! What a fused pass computes, as data.

use crate::blocks::Op;
use crate::element::{Class, DataType};

/// The position of a [`Term`] in its pass. A term uses only terms before it.
pub type TermId = usize;

/// One pass over a range of places. It works out its terms for each place, and writes its outputs.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// The type of each array that it reads.
    pub arrays: Vec<DataType>,
    /// The array whose length is the number of places, even while that length is on the device.
    /// Without one, a call gives the number.
    pub lead: Option<usize>,
    /// The single values that a call brings.
    pub scalars: Vec<ScalarInput>,
    /// What it works out.
    pub terms: Vec<Term>,
    /// What it writes.
    pub outputs: Vec<Output>,
    /// Whether it had best begin with its last tile, which the pass before has left in the cache. That
    /// changes no result, and a pass that scans or selects goes forwards all the same.
    pub is_backwards: bool,
}

/// A single value that each call of a pass brings.
#[derive(Clone, Copy, Debug)]
pub struct ScalarInput {
    /// Its type.
    pub data_type: DataType,
    /// Whether a call may give it as device memory.
    pub may_be_on_device: bool,
}

/// A value for each place, or one for the whole pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// How it is worked out.
    pub kind: TermKind,
    /// Its type.
    pub data_type: DataType,
}

/// How a [`Term`] is worked out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TermKind {
    /// The place itself, as an `i64`.
    Place,
    /// The number of places, as an `i64`. Only [`Output::Single`] can use it.
    Len,
    /// Zero, or false.
    Zero,
    /// One of the pass's scalars.
    Scalar(usize),
    /// An array's element at the place, which is loaded in wide vectors.
    Stream {
        /// The array.
        array: usize,
        /// A scalar of `i64` from the host, which is added to the place.
        shift: Option<usize>,
    },
    /// An array's element at any index, or zero if it has none there.
    Read {
        /// The array.
        array: usize,
        /// A term of `i64`.
        index: TermId,
    },
    /// A function of other terms.
    Apply {
        /// The function.
        function: Function,
        /// Its operands.
        operands: Vec<TermId>,
        /// What becomes of a failure.
        check: Check,
    },
    /// The inclusive scan of a term that has this term's type, which is not a narrow one.
    Scan {
        /// The operator.
        op: Op,
        /// What is scanned.
        values: TermId,
        /// The places that take part.
        mask: Option<TermId>,
    },
    /// The fold of a term over all places. Only [`Output::Single`] can use it.
    Fold {
        /// The kind of fold.
        fold: Fold,
        /// What is folded.
        values: TermId,
        /// The places that take part.
        mask: Option<TermId>,
    },
}

/// Whether a function's failure fails the call. It does so only where an output, a scan or a fold
/// depends on the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// It never does.
    Off,
    /// It does, and names no place.
    On,
    /// It does, and names the place that this term of `i64` holds.
    At(TermId),
}

/// What a pass writes.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// A term's value for each place.
    Each(TermId),
    /// A term's values at the places where a mask holds, in order. All such outputs of a pass have
    /// the same mask.
    Kept {
        /// What is kept.
        values: TermId,
        /// Where it is kept.
        mask: TermId,
    },
    /// One value, which is worked out once after all places.
    Single(TermId),
    /// For each index below `len`, 1 more than the last place that has it, or 0, as `u32`.
    LastPlaces {
        /// A term of `i64`.
        indices: TermId,
        /// A scalar of `i64` from the host.
        len: usize,
    },
}

/// The ways to make one value of many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The sum, minimum or maximum. A sum may have a wider type than its values, and fails if it
    /// does not fit that.
    By(Op),
    /// The first place of the minimum or maximum, as an `i64`.
    PlaceOf(Op),
}

/// A function of one to three values, with NumPy's meaning. The operands have the result's type,
/// unless that is stated otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "these have NumPy's names")]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    /// A product that also fails if finite floats give an infinity.
    FiniteProduct,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Negative,
    Abs,
    Minimum,
    Maximum,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Floor,
    Ceil,
    /// The comparisons give a boolean, of two numbers of one type.
    Less,
    LessEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Xor,
    Not,
    /// A boolean, and the two values that it chooses between.
    Where,
    /// A value of any type. It fails if the result's type cannot hold it, though it may round.
    Cast,
    /// An integer as it is. It fails for 0.
    Divisor,
    /// An integer as it is. It fails below 0.
    Exponent,
    /// An index and a length, as a place from 0. A negative index counts from the end, and one
    /// outside the length fails.
    Index,
    /// A fold, and the number of its values. It fails for none, even if nothing uses the fold.
    OfSomething,
}

impl Function {
    /// Whether it can fail, with a first operand of the type `from` and a result of the type `to`.
    pub fn can_fail(self, from: DataType, to: DataType) -> bool {
        match self {
            Self::Add | Self::Subtract | Self::Multiply | Self::Power => !to.is_float(),
            Self::Negative | Self::Abs => !to.is_float(),
            Self::FloorDivide => to.class() == Class::Signed,
            Self::Cast => !holds_range_of(to, from),
            Self::FiniteProduct | Self::Divisor | Self::Exponent => true,
            Self::Index | Self::OfSomething => true,
            _ => false,
        }
    }
}

/// Whether every value of the type `from` lies within the range of `to`.
fn holds_range_of(to: DataType, from: DataType) -> bool {
    match (to.integers(), from.integers()) {
        _ if to == DataType::Bool => true,
        (Some(to), Some(from)) => to.contains(from.start()) && to.contains(from.end()),
        (Some(_), None) => false,
        (None, Some(_)) => to != DataType::F16 || from.bytes() == 1 || from == DataType::I16,
        (None, None) => to.bytes() >= from.bytes(),
    }
}

/// The first thing that failed in a call: the earliest term, at its first place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The term that failed.
    pub term: TermId,
    /// The place, if the term has one and the device can tell it.
    pub place: Option<u64>,
}
