//! Values that pick, move or count elements.

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::Function;

use crate::element::{DataType, Exact};
use crate::error::Result;
use crate::formula::graph::{Graph, Id, Kind, Length, Rank, Reduction};

impl Graph {
    /// Refuses anything but a vector. `what` says what needs one.
    pub(super) fn must_be_vector(&self, value: Id, what: &str) -> Result<()> {
        self.must_have_elements(&[value])?;
        match self.rank(value) {
            Rank::Vector => Ok(()),
            _ => self.refuse(format_args!("{what} needs an array, not a single number")),
        }
    }

    fn must_be_integers(&self, value: Id, what: &str) -> Result<()> {
        match self[value].data_type {
            found if found.is_float() || found == DataType::Bool => {
                self.refuse(format_args!("{what} must be of an integer type, not {found}"))
            }
            _ => Ok(()),
        }
    }

    fn must_be_size(&self, value: Id, what: &str) -> Result<()> {
        match self.rank(value) {
            Rank::Scalar => self.must_be_integers(value, what),
            _ => self.refuse(format_args!("{what} must be single numbers, not arrays")),
        }
    }

    /// The length, as a Python integer. That of a selection is counted on the device, with no wait.
    pub fn len(&mut self, array: Id) -> Result<Id> {
        self.must_be_vector(array, "len")?;
        match self[self.length(array)].kind {
            Kind::Filter { mask, .. } => {
                self.add_weak(Kind::Reduce(Reduction::By(Op::Sum), mask), false)
            }
            _ => self.add_weak(Kind::Len(array), false),
        }
    }

    /// `arange(stop)`, `arange(start, stop)` or `arange(start, stop, step)`.
    pub fn range(&mut self, bounds: &[Id]) -> Result<Id> {
        bounds.iter().try_for_each(|&bound| self.must_be_size(bound, "the bounds of a range"))?;
        if let &[stop] = bounds {
            return self.add(Kind::Range(stop), DataType::I64, Length::Own);
        }
        let mut signed =
            |id: Id| if self[id].is_weak { Ok(id) } else { self.cast(id, DataType::I64) };
        let bounds = bounds.iter().map(|&id| signed(id)).collect::<Result<Vec<_>>>()?;
        let (start, stop) = (bounds[0], bounds[1]);
        let steps = match bounds.get(2) {
            None => {
                let count = self.operator(Function::Subtract, &[stop, start])?;
                self.range(&[count])?
            }
            Some(&step) if self.literal_of(step) == Some(Exact::Integer(0)) => {
                return self.refuse("the step of a range cannot be 0");
            }
            Some(&step) => {
                let back = self.operator(Function::Subtract, &[start, stop])?;
                let steps_back = self.operator(Function::FloorDivide, &[back, step])?;
                let count = self.operator(Function::Negative, &[steps_back])?;
                let counted = self.range(&[count])?;
                self.apply(Function::Multiply, &[counted, step])?
            }
        };
        self.apply(Function::Add, &[steps, start])
    }

    pub fn slice(&mut self, array: Id, bounds: [Option<Id>; 3]) -> Result<Id> {
        self.must_be_vector(array, "a slice")?;
        for &bound in bounds.iter().flatten() {
            self.must_be_size(bound, "the bounds of a slice")?;
        }
        self.add(Kind::Slice(array, bounds), self[array].data_type, Length::Own)
    }

    /// Arrays one after another. A scalar counts as an array of one element.
    pub fn concatenate(&mut self, parts: &[Id]) -> Result<Id> {
        if parts.is_empty() {
            return self.refuse("an array needs at least one part, which gives it its type");
        }
        let data_type = self.common_type(parts);
        let parts = self.cast_all(parts, data_type)?;
        self.add(Kind::Concatenate(parts), data_type, Length::Own)
    }

    /// `array[index]`, where the index is a mask, or one or many integers.
    pub fn index(&mut self, of: Id, index: Id) -> Result<Id> {
        self.must_be_vector(of, "an index")?;
        let data_type = self[of].data_type;
        if self[index].data_type != DataType::Bool {
            let indices = self.indices(index)?;
            return self.add(Kind::Gather { of, indices }, data_type, Length::Like(indices));
        }
        self.must_be_vector(index, "a mask")?;
        let has_mask = |kind: &Kind| matches!(*kind, Kind::Filter { mask, .. } if mask == index);
        let length = self.nodes.iter().position(|node| has_mask(&node.kind));
        self.add(
            Kind::Filter { of, mask: index },
            data_type,
            length.map_or(Length::Own, Length::Like),
        )
    }

    fn indices(&mut self, index: Id) -> Result<Id> {
        self.must_be_integers(index, "an index")?;
        self.cast(index, DataType::I64)
    }

    /// `base` after `base[indices] = values`. Where an index repeats, its last value wins.
    pub fn scatter(&mut self, base: Id, indices: Id, values: Id) -> Result<Id> {
        self.must_be_vector(base, "scatter")?;
        let values = self.stretched(values)?;
        let mut values = self.cast(values, self[base].data_type)?;
        if self[indices].data_type == DataType::Bool {
            return self.refuse("scatter takes indices; write where(mask, value, x) for a mask");
        }
        let mut indices = self.indices(indices)?;
        if self.rank(indices) == Rank::Scalar {
            indices = self.concatenate(&[indices])?;
        }
        let kind = Kind::LastPlaces { base, indices, values };
        let last = self.add(kind, DataType::U32, Length::Like(base))?;
        if self.rank(values) == Rank::Vector {
            let (last, one) = (self.cast(last, DataType::I64)?, self.integer(1)?);
            let places = self.apply(Function::Subtract, &[last, one])?;
            values = self.index(values, places)?;
        }
        self.apply(Function::Where, &[last, values, base])
    }
}
