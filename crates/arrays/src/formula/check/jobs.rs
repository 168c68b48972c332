//! Values that an [`Operation`] makes, as a step between fused parts.

use crate::element::DataType;
use crate::error::{Error, Result};
use crate::formula::graph::{Graph, Id, Kind, Length, Rank};
use crate::operation::{Operation, ResultShape};
use crate::parameter::Parameters;

impl Graph {
    /// One result of an operation, with the type and the length that its description gives.
    pub(super) fn job(
        &mut self,
        operation: &'static str,
        flags: &'static [&'static str],
        operands: &[Id],
        name: &'static str,
    ) -> Result<Id> {
        let inputs = &operands[..Operation::named(operation)?.inputs.len()];
        let types = Vec::from_iter(inputs.iter().map(|&id| self[id].data_type));
        let outputs = Operation::named(operation)?.outputs(&types, &Parameters::flags(flags))?;
        let output = (outputs.iter().find(|output| output.name == name))
            .ok_or_else(|| Error::Internal(format!("{operation} gives no {name}")))?;
        let kind = Kind::Job { operation, flags, operands: operands.to_vec() };
        let job = self.add(kind, outputs[0].data_type, Length::None)?;
        let length = match output.shape {
            ResultShape::Like(place) => Length::Like(operands[place]),
            ResultShape::One => Length::None,
            ResultShape::Vector | ResultShape::PerColumn(_) | ResultShape::Found => Length::Own,
        };
        // Operations give places and counts as `u64`, and NumPy as `i64`. Their bits are the same.
        let is_place = matches!(name, "indices" | "lower" | "upper" | "count" | "counts");
        let data_type = if is_place { DataType::I64 } else { output.data_type };
        self.add(Kind::Result { job, name }, data_type, length)
    }

    pub fn sort(&mut self, array: Id) -> Result<Id> {
        self.must_be_vector(array, "sort")?;
        self.job("sort", &[], &[array], "sorted")
    }

    pub fn argsort(&mut self, array: Id) -> Result<Id> {
        self.must_be_vector(array, "argsort")?;
        self.job("sort", &["indices"], &[array], "indices")
    }

    /// Each value once, in ascending order.
    pub fn unique(&mut self, array: Id) -> Result<Id> {
        self.must_be_vector(array, "unique")?;
        let sorted = self.sort(array)?;
        self.job("unique", &[], &[sorted], "unique")
    }

    /// The `lower` or the `upper` bound of each key.
    pub fn search(&mut self, sorted: Id, keys: Id, bound: &'static str) -> Result<Id> {
        self.must_be_vector(sorted, "a search")?;
        if self.rank(keys) == Rank::Scalar {
            let (keys, first) = (self.concatenate(&[keys])?, self.integer(0)?);
            let places = self.search(sorted, keys, bound)?;
            return self.index(places, first);
        }
        let operands = self.cast_all(&[sorted, keys], self.common_type(&[sorted, keys]))?;
        self.job("search", &[], &operands, bound)
    }

    /// `a @ b`
    pub fn matmul(&mut self, a: Id, b: Id) -> Result<Id> {
        let product = match (self.rank(a), self.rank(b)) {
            (Rank::Vector, Rank::Vector) => return self.dot(a, b),
            (Rank::Matrix, Rank::Vector) => self.job("matvec", &[], &[a, b], "product")?,
            (Rank::Vector, Rank::Matrix) => {
                self.job("matvec", &["transpose"], &[b, a], "product")?
            }
            _ => return self.refuse("a product takes a matrix and a vector, or two vectors"),
        };
        self.cast(product, self.common_type(&[a, b]))
    }
}
