//! An open file, whose values can be taken a chunk at a time.

use anyhow::{Context, Result};
use cl_actors_kernels::Layout;
use indicatif::ProgressBar;

use crate::array::{Scalar, Type, Values, note_rounding, with_type};

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
    pub layout: Layout,
    /// Whether the file says that it has fewer than two dimensions.
    pub is_flat: bool,
    /// Whether it is one column that the user picked.
    pub is_picked: bool,
}

impl Size {
    /// The values of a table of this size in another layout.
    pub fn relaid<T: Copy>(self, values: Vec<T>, from: Layout, to: Layout) -> Vec<T> {
        if from == to || values.is_empty() {
            return values;
        }
        let inner = if from == Layout::RowMajor { self.columns } else { self.rows };
        (0..inner).flat_map(|start| values[start..].iter().step_by(inner).copied()).collect()
    }
}

/// A file's own values. `read` gives the next so many, or all that are left.
pub struct Source {
    pub size: Size,
    pub element: Type,
    pub read: Box<dyn FnMut(usize) -> Result<Values>>,
}

impl Source {
    /// Values that are in memory already.
    pub fn of(values: Values, size: Size) -> Self {
        let element = values.element();
        with_type!(element, T => {
            let mut values = values.convert::<T>(0, None).unwrap_or_default().into_iter();
            Self { size, element, read: Box::new(move |count| Ok(values.by_ref().take(count).collect::<Vec<T>>().into())) }
        })
    }
}

pub struct Reader {
    pub name: String,
    pub size: Size,
    /// The type that was asked for, else the file's.
    pub element: Type,
    source: Source,
    done: usize,
    /// How many values were rounded, if the user's choice of a type allows that.
    rounded: Option<usize>,
    progress: ProgressBar,
}

impl Reader {
    pub(super) fn new(name: String, source: Source, element: Option<Type>) -> Self {
        let progress = crate::progress::bar(&name, source.size.rows * source.size.columns);
        Self {
            name,
            size: source.size,
            element: element.unwrap_or(source.element),
            source,
            done: 0,
            rounded: element.map(|_| 0),
            progress,
        }
    }

    pub fn len(&self) -> usize {
        self.size.rows * self.size.columns
    }

    /// The next `count` values, or all that are left.
    pub fn read<T: Scalar>(&mut self, count: usize) -> Result<Vec<T>> {
        let (first, is_last) = (self.done, count >= self.len() - self.done);
        self.done = if is_last { self.len() } else { first + count };
        let values = (self.source.read)(if is_last { usize::MAX } else { count }).and_then(|values| {
            // First to the type that the user chose, which alone may round.
            with_type!(self.element, Chosen => Values::from(values.convert::<Chosen>(first, self.rounded.as_mut())?).convert(first, None))
        });
        self.progress.set_position(self.done as u64);
        if is_last {
            self.progress.finish_and_clear();
            note_rounding(&self.name, self.rounded.take().unwrap_or(0), self.element);
        }
        values.with_context(|| self.name.clone())
    }

    pub fn read_all<T: Scalar>(mut self) -> Result<Vec<T>> {
        self.read(usize::MAX)
    }
}
