//! Scans and reductions.

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::Function;

use super::promotion::of_sums;
use crate::element::DataType;
use crate::error::Result;
use crate::formula::graph::{Graph, Id, Kind, Length, Reduction};

/// The type that NumPy gives a fold, and the one that it is worked out in.
fn types_of(op: Op, values: DataType) -> [DataType; 2] {
    match op {
        Op::Sum if !values.is_float() => [of_sums(values); 2],
        _ => [values, values.wide()],
    }
}

impl Graph {
    pub fn scan(&mut self, op: Op, array: Id) -> Result<Id> {
        self.must_be_vector(array, "a scan")?;
        let [result, wide] = types_of(op, self[array].data_type);
        let values = self.cast(array, wide)?;
        let scanned = self.add(Kind::Scan(op, values), wide, Length::Like(array))?;
        self.cast(scanned, result)
    }

    pub fn reduce(&mut self, reduction: Reduction, array: Id) -> Result<Id> {
        self.must_be_vector(array, "a reduction")?;
        let values = self[array].data_type;
        let [result, wide] = match reduction {
            Reduction::By(op) => types_of(op, values),
            Reduction::PlaceOf(_) => [DataType::I64; 2],
            Reduction::Mean if values.is_float() => [values, values.wide()],
            Reduction::Mean => [DataType::F64; 2],
        };
        let reduced = self.add(Kind::Reduce(reduction, array), wide, Length::None)?;
        self.cast(reduced, result)
    }

    pub fn any(&mut self, array: Id) -> Result<Id> {
        let flags = self.cast(array, DataType::Bool)?;
        let count = self.reduce(Reduction::By(Op::Sum), flags)?;
        self.cast(count, DataType::Bool)
    }

    pub fn all(&mut self, array: Id) -> Result<Id> {
        let flags = self.cast(array, DataType::Bool)?;
        let opposites = self.apply(Function::Not, &[flags])?;
        let has_false = self.any(opposites)?;
        self.apply(Function::Not, &[has_false])
    }

    pub fn dot(&mut self, a: Id, b: Id) -> Result<Id> {
        self.must_be_vector(a, "dot")?;
        self.must_be_vector(b, "dot")?;
        let data_type = self.common_type(&[a, b]);
        let factors = self.cast_all(&[a, b], types_of(Op::Sum, data_type)[1])?;
        // Unlike a product of each element, this stretches no array of one element.
        let (wide, length) = (self[factors[0]].data_type, Length::Like(a));
        let products = self.add(Kind::Apply(Function::FiniteProduct, factors), wide, length)?;
        let sum = self.reduce(Reduction::By(Op::Sum), products)?;
        self.cast(sum, data_type)
    }
}
