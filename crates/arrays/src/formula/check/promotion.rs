//! NumPy 2's rules for the type that two values meet in.

use cl_actors_kernels::Class;

use crate::element::DataType;
use crate::formula::graph::{Graph, Id};

/// The smallest type that holds the values of both, or else `f64`.
fn promote(a: DataType, b: DataType) -> DataType {
    let signed_of = |bytes: usize| match bytes {
        1 => DataType::I8,
        2 => DataType::I16,
        4 => DataType::I32,
        8 => DataType::I64,
        _ => DataType::F64,
    };
    match (a.class(), b.class()) {
        (Class::Boolean, _) => b,
        (first, second) if first == second => {
            if a.bytes() >= b.bytes() {
                a
            } else {
                b
            }
        }
        (Class::Unsigned, Class::Signed) => promote(signed_of(2 * a.bytes()), b),
        (Class::Unsigned | Class::Signed, Class::Float) => promote(float_for(a), b),
        _ => promote(b, a),
    }
}

/// The type in which functions such as `sqrt` take values of this one.
pub(super) fn float_for(data_type: DataType) -> DataType {
    match data_type.bytes() {
        _ if data_type.is_float() => data_type,
        1 => DataType::F16,
        2 => DataType::F32,
        _ => DataType::F64,
    }
}

/// The type of a sum, in which a narrow float is not yet narrow again.
pub(super) fn of_sums(data_type: DataType) -> DataType {
    if data_type == DataType::Bool { DataType::I64 } else { data_type.of_sums() }
}

impl Graph {
    /// The type that these values meet in. A Python number counts only if it is of a higher kind than
    /// the others: an integer among booleans, or a float among integers.
    pub(super) fn common_type(&self, values: &[Id]) -> DataType {
        let promoted = |is_weak: bool| {
            let nodes = values.iter().map(|&id| &self[id]).filter(|node| node.is_weak == is_weak);
            nodes.map(|node| node.data_type).reduce(promote)
        };
        match (promoted(false), promoted(true)) {
            (Some(own), Some(weak))
                if own == DataType::Bool || weak.is_float() && !own.is_float() =>
            {
                weak
            }
            (own, weak) => own.or(weak).expect("an operation has operands"),
        }
    }
}
