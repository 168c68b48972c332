//! A matrix: an array, and how to read it.

use cl_actors::{Device, Element, Error, Input, Memory, Result, SharedMemRef};

/// The kernels count vectors in 32 bits.
const MOST_VECTORS: usize = 1 << 30;

/// Which elements of a matrix lie next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Those of a row, as in C and by default in NumPy.
    RowMajor,
    /// Those of a column, as in Fortran.
    ColumnMajor,
}

/// A matrix whose elements are an `M`: a `Vec`, a slice, a `MemRef` or a `SharedMemRef`.
#[derive(Clone, Debug)]
pub struct Matrix<M> {
    pub(super) values: M,
    pub(super) size: MatrixSize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MatrixSize {
    pub rows: usize,
    pub columns: usize,
    pub layout: Layout,
}

impl<M: Input<Owned: Memory>> Matrix<M> {
    /// An error unless there are `rows * columns` values.
    pub fn new(values: M, rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        if rows.checked_mul(columns) != Some(values.element_count()) {
            return Err(Error::invalid(format!(
                "{} values are no {rows}x{columns} matrix",
                values.element_count()
            )));
        }
        Ok(Self { values, size: MatrixSize { rows, columns, layout } })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.size.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.size.columns
    }

    /// Which elements lie next to each other.
    pub fn layout(&self) -> Layout {
        self.size.layout
    }

    /// The elements, in the order of the layout.
    pub fn values(&self) -> &M {
        &self.values
    }

    /// The same, without the matrix.
    pub fn into_values(self) -> M {
        self.values
    }

    /// The transpose, in the same memory.
    pub fn transposed(self) -> Self {
        let MatrixSize { rows, columns, layout } = self.size;
        let layout =
            if layout == Layout::RowMajor { Layout::ColumnMajor } else { Layout::RowMajor };
        Self { size: MatrixSize { rows: columns, columns: rows, layout }, ..self }
    }
}

impl<T: Element> Matrix<Vec<T>> {
    /// The same matrix on a device.
    pub async fn upload(self, device: &Device) -> Result<Matrix<SharedMemRef<T>>> {
        Ok(Matrix { values: device.upload(self.values).await?.share(), size: self.size })
    }
}

impl MatrixSize {
    /// An error unless `x` with so many vectors, and `y` if there is one, fit a product with this matrix.
    pub fn check(self, x: usize, vectors: usize, y: Option<usize>) -> Result<()> {
        let Self { rows, columns, .. } = self;
        match y {
            _ if vectors > MOST_VECTORS => Err(Error::invalid(format!(
                "a product takes at most {MOST_VECTORS} vectors, not {vectors}"
            ))),
            _ if rows.checked_mul(vectors).is_none() => Err(Error::invalid(format!(
                "the {vectors} products of a {rows}x{columns} matrix are too large"
            ))),
            _ if vectors != 1 && columns.checked_mul(vectors) != Some(x) => {
                Err(Error::invalid(format!(
                    "a {rows}x{columns} matrix takes {vectors} vectors of {columns} values each, not of {x} in all"
                )))
            }
            _ if vectors == 1 && x != columns => Err(Error::invalid(format!(
                "a {rows}x{columns} matrix takes a vector of {columns} values, not of {x}"
            ))),
            Some(y) if y != rows => Err(Error::invalid(format!(
                "a {rows}x{columns} matrix gives {rows} values, but y has {y}"
            ))),
            _ => Ok(()),
        }
    }
}
