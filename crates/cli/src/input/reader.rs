//! An open file, whose values can be taken a chunk at a time.

use anyhow::{Context, Result, anyhow};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Scalar, Tensor, Values, with_type};
use indicatif::ProgressBar;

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
    pub element: DataType,
    pub read: Box<dyn FnMut(usize) -> Result<Values>>,
}

impl Source {
    /// Values that are in memory already.
    pub fn of(values: Values, size: Size) -> Self {
        let element = values.data_type();
        with_type!(element, T => {
            let mut values = values.into_vec::<T>().unwrap_or_default().into_iter();
            Self { size, element, read: Box::new(move |count| Ok(values.by_ref().take(count).collect::<Vec<T>>().into())) }
        })
    }
}

pub struct Reader {
    pub name: String,
    pub size: Size,
    /// The type that was asked for, else the file's.
    pub element: DataType,
    source: Source,
    done: usize,
    /// How many values were rounded, if the user's choice of a type allows that.
    rounded: Option<usize>,
    progress: ProgressBar,
}

impl Reader {
    pub(super) fn new(name: String, source: Source, element: Option<DataType>) -> Self {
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
        let values =
            (self.source.read)(if is_last { usize::MAX } else { count }).and_then(|values| {
                self.convert(values, first)
                    .map_err(|error| anyhow!("{error}; choose a type with --type"))
            });
        self.progress.set_position(self.done as u64);
        if is_last {
            self.progress.finish_and_clear();
            note_rounding(&self.name, self.rounded.take().unwrap_or(0), self.element);
        }
        values.with_context(|| self.name.clone())
    }

    /// First to the type that the user chose, which alone may round.
    fn convert<T: Scalar>(
        &mut self,
        values: Values,
        first: usize,
    ) -> cl_actors_service::Result<Vec<T>> {
        let rounded = self.rounded.as_mut();
        with_type!(self.element, Chosen => Values::from(values.convert::<Chosen>(first, rounded)?))
            .convert(first, None)
    }

    pub fn read_all<T: Scalar>(mut self) -> Result<Vec<T>> {
        self.read(usize::MAX)
    }

    /// The same as [`read`](Self::read), for a type that is known only at run time.
    pub fn read_as(&mut self, element: DataType, count: usize) -> Result<Values> {
        with_type!(element, T => self.read::<T>(count).map(Values::from))
    }

    /// All values, with one dimension.
    pub fn into_vector(mut self) -> Result<Tensor> {
        self.read_as(self.element, usize::MAX).map(Tensor::from)
    }

    /// All values, row by row, with two dimensions.
    pub fn into_table(self) -> Result<Tensor> {
        let size = self.size;
        with_type!(self.element, T => {
            let values = size.relaid(self.read_all::<T>()?, size.layout, Layout::RowMajor);
            Ok(Tensor::new([size.rows, size.columns], values)?)
        })
    }
}

pub(super) fn note_rounding(name: &str, rounded: usize, element: DataType) {
    if rounded > 0 {
        crate::note(format_args!("{name}: rounded {rounded} of the values to {element}"));
    }
}
