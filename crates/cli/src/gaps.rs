//! Values of which some may be missing.

use std::ops::Range;

use cl_actors_service::{DataType, Scalar, Values, with_type};

/// Some of an array's values, in order.
#[derive(Clone)]
pub struct ValuesWithGaps {
    pub values: Values,
    /// The indices of the missing values, in ascending order. The values at them are arbitrary.
    pub gaps: Vec<usize>,
}

impl<V: Into<Values>> From<V> for ValuesWithGaps {
    fn from(values: V) -> Self {
        Self { values: values.into(), gaps: Vec::new() }
    }
}

impl ValuesWithGaps {
    pub fn with_capacity(element: DataType, len: usize) -> Self {
        with_type!(element, T => Vec::<T>::with_capacity(len).into())
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn bytes(&self) -> usize {
        with_type!(self.values.data_type(), T => self.len() * size_of::<T>())
            + size_of_val(&self.gaps[..])
    }

    /// Calls `edit` with the values and the gaps. It panics unless the values have the type `T`.
    pub fn edit<T: Scalar, R>(
        &mut self,
        edit: impl FnOnce(&mut Vec<T>, &mut Vec<usize>) -> R,
    ) -> R {
        let values = std::mem::replace(&mut self.values, Values::Bool(Vec::new()));
        let mut values = values.into_vec().expect("the caller names the batch's own type");
        let result = edit(&mut values, &mut self.gaps);
        self.values = values.into();
        result
    }

    /// Appends a range of another batch of the same type.
    pub fn extend(&mut self, other: &mut Self, range: Range<usize>) {
        with_type!(self.values.data_type(), T => self.edit::<T, _>(|values, gaps| {
            other.edit::<T, _>(|more, more_gaps| {
                let [first, end] =
                    [range.start, range.end].map(|end| more_gaps.partition_point(|&gap| gap < end));
                gaps.extend(more_gaps[first..end].iter().map(|gap| gap - range.start + values.len()));
                values.extend_from_slice(&more[range]);
            })
        }));
    }

    /// Counts the values at these indices as missing too.
    pub fn add_gaps(&mut self, gaps: &[usize]) {
        self.gaps.extend(gaps);
        self.gaps.sort();
        self.gaps.dedup();
    }

    /// Counts each NaN as missing, as pandas does.
    pub fn find_nans(&mut self) {
        with_type!(self.values.data_type(), T => self.edit::<T, _>(|values, gaps| {
            let is_nan = |value: &T| value.partial_cmp(value).is_none();
            if values.iter().fold(false, |any, value| any | is_nan(value)) {
                gaps.extend((0..values.len()).filter(|&index| is_nan(&values[index])));
                gaps.sort();
                gaps.dedup();
            }
        }));
    }

    /// Puts 0 at each gap, which every type can hold.
    pub fn clear_gaps(&mut self) {
        with_type!(self.values.data_type(), T => self.fill_gaps(T::default()));
    }

    pub fn fill_gaps<T: Scalar>(&mut self, value: T) {
        self.edit(|values, gaps| gaps.iter().for_each(|&gap| values[gap] = value));
    }

    /// Reorders a column-major array of this shape to row-major. An array of more than two
    /// dimensions must have no gaps.
    pub fn by_rows(mut self, shape: &[usize]) -> Self {
        if self.len() == 0 {
            return self;
        }
        let (mut starts, mut stride) = (vec![0], 1);
        for &size in &shape[..shape.len() - 1] {
            starts = starts
                .iter()
                .flat_map(|start| (0..size).map(move |k| start + k * stride))
                .collect();
            stride *= size;
        }
        with_type!(self.values.data_type(), T => self.edit::<T, _>(|values, gaps| {
            let mut rows = Vec::with_capacity(values.len());
            starts.iter().for_each(|&start| rows.extend(values[start..].iter().step_by(stride)));
            *values = rows;
            gaps.iter_mut().for_each(|gap| *gap = *gap % shape[0] * shape[1] + *gap / shape[0]);
            gaps.sort();
        }));
        self
    }

    /// Removes the missing values. Returns the others, and the rows that those came from.
    pub fn close_gaps(mut self) -> (Values, OriginalRows) {
        if !self.gaps.is_empty() {
            with_type!(self.values.data_type(), T => self.edit::<T, _>(|values, gaps| {
                let (mut index, mut gaps) = (0.., gaps.iter().peekable());
                values.retain(|_| {
                    let index = index.next();
                    gaps.next_if(|&&gap| Some(gap) == index).is_none()
                });
            }));
        }
        let mut before = self.gaps;
        before.iter_mut().enumerate().for_each(|(earlier, gap)| *gap -= earlier);
        (self.values, OriginalRows(before))
    }
}

/// Maps an index among the values that are present back to its row in the file. For each removed
/// gap, it holds the number of present values before that gap.
pub struct OriginalRows(Vec<usize>);

impl OriginalRows {
    pub fn has_gaps(&self) -> bool {
        !self.0.is_empty()
    }

    /// The row of the value at this index. The index past the last value gives the number of rows.
    pub fn of(&self, index: u64) -> u64 {
        index + self.0.partition_point(|&before| before as u64 <= index) as u64
    }
}
