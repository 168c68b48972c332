//! The operators that jobs fold with. All offer the kernels the interface of `operator.cl`.

use cl_actors::Result;

use super::source::{Source, with_file};
use crate::element::{Class, DataType, Number, require};

/// The operator that a job folds with. As in NumPy, a NaN wins every `Min` and `Max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Op {
    /// Addition.
    #[default]
    Sum,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl Op {
    /// The operator's identity element.
    pub fn identity<T: Number>(self) -> T {
        match self {
            Self::Sum => T::NOTHING,
            Self::Min => T::GREATEST,
            Self::Max => T::LEAST,
        }
    }

    /// The same in OpenCL C.
    pub(crate) fn identity_in_kernels(self, number: DataType) -> String {
        let limit = |end| format!("{}_{end}", number.in_kernels().to_uppercase());
        match (self, number.class()) {
            (Self::Sum, Class::Float) => "-0.0f".to_owned(),
            (Self::Min, Class::Float) => "INFINITY".to_owned(),
            (Self::Max, Class::Float) => "-INFINITY".to_owned(),
            (Self::Min, _) => limit("MAX"),
            (Self::Max, Class::Signed) => limit("MIN"),
            _ => "0".to_owned(),
        }
    }
}

impl Source {
    /// `operator.cl`, for results of this type.
    pub fn operator(self, op: Op, result: DataType) -> Result<Self> {
        require(result.in_kernels(), self.device())?;
        let is_float = result.class() == Class::Float;
        let soft = is_float && op == Op::Sum && !self.device().info().has_f64;
        let accumulator = match op {
            Op::Sum if soft => DataType::U64,
            Op::Sum if is_float => DataType::F64,
            Op::Sum => result.unsigned(),
            Op::Min | Op::Max => result,
        };
        let identity = match soft {
            true => format!("{:#x}ul", (-0.0f64).to_bits()),
            false => op.identity_in_kernels(result),
        };
        let source = self
            .define("ACC", accumulator.in_kernels())
            .define("ACC_BYTES", accumulator.bytes())
            .define("IDENTITY", format_args!("((ACC)({identity}))"))
            .flag("OP_SUM", op == Op::Sum)
            .flag("OP_MIN", op == Op::Min)
            .flag("FLOATING", is_float)
            .flag("SIGNED", result.class() == Class::Signed);
        let source = match op {
            Op::Sum if is_float => source.float_sums(),
            _ => source.flag("SOFT_F64", false).flag("SOFT_CONVERSIONS", false),
        };
        Ok(with_file!(source, "operator.cl"))
    }

    /// The operator of a job that scans counts, whatever its values are.
    pub fn counting(self) -> Result<Self> {
        self.operator(Op::Sum, DataType::U64)
    }

    /// `users_operator.cl`, after the user's expression, for elements of so many bytes.
    pub fn users_operator(self, element_bytes: usize) -> Self {
        let source = self.define("PARTIAL_BYTES", users_partial_bytes(element_bytes));
        with_file!(source, "users_operator.cl")
    }
}

/// The room for a fold of a user's elements: one element and a 32-bit flag, with any padding.
pub(crate) fn users_partial_bytes(element_bytes: usize) -> usize {
    2 * element_bytes.next_multiple_of(4)
}
