//! An open file, whose values can be taken a chunk at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, bail};
use cl_actors::bytemuck::cast_slice;
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Scalar, Tensor, Values, with_type};
use indicatif::ProgressBar;

use super::stream::{Next, Piece, Size, ValueStream};
use super::wanted::{GapPolicy, ReadSpec};
use crate::gaps::ValuesWithGaps;
use crate::prefetch::{Backlog, Prefetch};

/// How many bytes of values may be read ahead of the job, as they are while the driver starts.
const AHEAD_BYTES: usize = 96 << 20;

/// The error which says that the values so far were misread and must be discarded. The reader is
/// back at the file's start, perhaps with another type.
#[derive(Debug, thiserror::Error)]
#[error("it must be read again")]
pub struct Restart;

pub struct Reader {
    pub name: String,
    /// The type that the user chose, or else the file's own.
    pub element: DataType,
    stream: ValueStream,
    chosen: Option<DataType>,
    skips_gaps: bool,
    is_ahead: bool,
    /// How many values are taken at a time.
    count: usize,
    /// Batches that are read but not yet taken. `start` values of the first have been taken.
    pending: VecDeque<ValuesWithGaps>,
    start: usize,
    given: usize,
    taken: usize,
    gaps: usize,
    rounded: usize,
    has_ended: bool,
    notes: Vec<String>,
    progress: ProgressBar,
}

impl Reader {
    pub(super) fn new(name: String, stream: ValueStream, spec: &ReadSpec) -> Self {
        Self {
            progress: crate::progress::bar(&name, stream.bytes),
            name,
            element: spec.element.unwrap_or(stream.element),
            stream,
            chosen: spec.element,
            skips_gaps: spec.gaps == GapPolicy::Skipped,
            is_ahead: false,
            count: 1 << 20,
            pending: VecDeque::new(),
            start: 0,
            gaps: 0,
            given: 0,
            taken: 0,
            rounded: 0,
            has_ended: false,
            notes: Vec::new(),
        }
    }

    pub fn size(&self) -> &Size {
        &self.stream.size
    }

    /// The type of fewer than 32 bits that a NumPy array has, unless the user chose another.
    pub fn narrow_type(&self) -> Option<DataType> {
        self.stream.narrow.filter(|_| self.chosen.is_none())
    }

    /// The number of values, which a stream of text or of Arrow batches does not know in advance.
    pub fn known_len(&self) -> Option<usize> {
        self.size().rows.map(|rows| rows * self.size().columns())
    }

    /// Whether [`Restart`] is ruled out.
    pub fn is_final(&self) -> bool {
        self.stream.is_final || self.has_ended
    }

    /// Starts a thread that reads ahead, for a caller who will take `count` values at a time.
    pub fn read_ahead(&mut self, count: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_ahead, true) || self.has_ended {
            return Ok(());
        }
        self.count = count.max(1);
        let wanted = Arc::new(AtomicUsize::new(self.count));
        let ended = Box::new(|_| Ok(Next::End(Vec::new())));
        let (mut inner, asked) = (std::mem::replace(&mut self.stream.next, ended), wanted.clone());
        let (mut done, mut has_ended) = (self.given, false);
        let next = move || {
            if has_ended {
                return Ok(None);
            }
            // A piece that ends where a chunk does needs no copy.
            let count = asked.load(Relaxed);
            let next = inner(count - done % count)?;
            match &next {
                Next::Piece(piece) => done += piece.batch.len(),
                _ => has_ended = true,
            }
            Ok(Some(next))
        };
        let bytes_of =
            |next: &Next| if let Next::Piece(own) = next { own.batch.bytes() } else { 0 };
        let mut prefetch = Prefetch::start(1, Backlog { bytes: AHEAD_BYTES, bytes_of }, next, Ok)?;
        self.stream.next = Box::new(move |count| {
            wanted.store(count, Relaxed);
            prefetch.next().context("it cannot be read after an error")?
        });
        Ok(())
    }

    /// Whether at most `count` values are left. It reads on until it knows.
    pub fn ends_within(&mut self, count: usize) -> Result<bool> {
        while self.given - self.taken <= count && !self.has_ended {
            self.advance().with_context(|| self.name.clone())?;
        }
        Ok(self.given - self.taken <= count)
    }

    fn advance(&mut self) -> Result<()> {
        match (self.stream.next)(self.count).inspect_err(|_| self.stream.is_final = true)? {
            Next::Piece(Piece { mut batch, rounded, totals, progress }) => {
                if self.skips_gaps && batch.values.data_type().is_float() {
                    batch.find_nans();
                    batch.clear_gaps();
                }
                self.rounded += rounded;
                let rounded = self.chosen.map(|_| &mut self.rounded);
                batch.values = converted(batch.values, self.element, self.given, rounded)?;
                crate::progress::set(&self.progress, progress);
                self.given += batch.len();
                self.gaps += batch.gaps.len() - totals;
                self.pending.extend(Some(batch).filter(|batch| batch.len() > 0));
            }
            Next::Restart(stream) => {
                (self.element, self.stream) = (self.chosen.unwrap_or(stream.element), *stream);
                [self.start, self.given, self.taken, self.gaps, self.rounded] = [0; 5];
                (self.pending, self.is_ahead) = Default::default();
                bail!(Restart);
            }
            Next::End(notes) => {
                self.progress.finish_and_clear();
                (self.has_ended, self.notes) = (true, notes);
                if self.skips_gaps && self.gaps > 0 {
                    self.notes
                        .push(format!("{} of its {} values are missing", self.gaps, self.given));
                }
                if self.rounded > 0 {
                    let (rounded, element) = (self.rounded, self.element);
                    self.notes.push(format!("rounded {rounded} of the values to {element}"));
                }
            }
        }
        Ok(())
    }

    /// The next `count` values, or all that are left.
    pub fn batch(&mut self, count: usize) -> Result<ValuesWithGaps> {
        let batch = self.quiet_batch(count)?;
        if self.has_ended && self.taken == self.given {
            for note in self.notes.drain(..) {
                match note.strip_prefix("it ") {
                    Some(rest) => crate::report::note(format_args!("{} {rest}", self.name)),
                    None => crate::report::note(format_args!("{}: {note}", self.name)),
                }
            }
        }
        Ok(batch)
    }

    fn quiet_batch(&mut self, count: usize) -> Result<ValuesWithGaps> {
        self.count = count.max(1);
        self.ends_within(count)?;
        let len = count.min(self.given - self.taken);
        self.taken += len;
        if let Some(whole) = self.pending.pop_front_if(|own| own.len() == len && self.start == 0) {
            return Ok(whole);
        }
        let mut batch = ValuesWithGaps::with_capacity(self.element, len);
        while let Some(piece) = self.pending.front_mut().filter(|_| batch.len() < len) {
            let end = piece.len().min(self.start + len - batch.len());
            batch.extend(piece, self.start..end);
            self.start = end % piece.len();
            self.pending.pop_front_if(|_| self.start == 0);
        }
        Ok(batch)
    }

    /// Makes the size and the type certain. A file that does not state them is read into memory.
    pub(super) fn settled(mut self) -> Result<Self> {
        while self.size().rows.is_none() {
            match self.ends_within(usize::MAX) {
                Err(error) if error.is::<Restart>() => continue,
                other => other?,
            };
            let size = &mut self.stream.size;
            size.rows = Some(self.given / size.columns().max(1));
            if self.given == 0 && size.names.is_empty() {
                size.row_shape = vec![0];
            }
        }
        Ok(self)
    }

    /// Whether two text files, both fully read, hold the same values. This reader can still be read
    /// afterwards.
    pub(super) fn is_like(&mut self, mut other: Self) -> Result<bool> {
        let [mut own, mut others] = [self.quiet_batch(usize::MAX)?, other.quiet_batch(usize::MAX)?];
        let has_form =
            (self.element, &self.size().row_shape) == (other.element, &other.size().row_shape);
        let is_like = has_form
            && with_type!(self.element, T => own.edit::<T, _>(|values, gaps| {
                others.edit::<T, _>(|more, more_gaps| cast_slice::<T, u8>(values) == cast_slice::<T, u8>(more) && gaps == more_gaps)
            }));
        self.taken = 0;
        self.pending.extend(Some(own).filter(|own| own.len() > 0));
        Ok(is_like)
    }

    /// The next `count` values as another type, which must hold them exactly.
    pub fn batch_as(&mut self, element: DataType, count: usize) -> Result<ValuesWithGaps> {
        let first = self.taken;
        let mut batch = self.batch(count)?;
        batch.clear_gaps();
        batch.values = converted(batch.values, element, first, None).context(self.name.clone())?;
        Ok(batch)
    }

    /// The next `count` values as `T`, for a job that leaves no values out.
    pub fn read<T: Scalar>(&mut self, count: usize) -> Result<Vec<T>> {
        Ok(self.batch_as(T::TYPE, count)?.values.into_vec()?)
    }

    pub fn read_all<T: Scalar>(mut self) -> Result<Vec<T>> {
        self.read(usize::MAX)
    }

    /// All values, with one dimension.
    pub fn into_vector(mut self) -> Result<Tensor> {
        Ok(self.batch(usize::MAX)?.values.into())
    }

    /// The shape of a file that is settled, with two dimensions at least.
    pub fn shape(&self) -> Vec<usize> {
        let size = self.size();
        let row_shape = if size.row_shape.is_empty() { &[1] } else { &size.row_shape[..] };
        [&[size.rows.unwrap_or(0)], row_shape].concat()
    }

    /// The same, but with one dimension for a single row or column.
    pub fn plain_shape(&self) -> Vec<usize> {
        match self.shape()[..] {
            [1, len] | [len, 1] => vec![len],
            _ => self.shape(),
        }
    }

    /// All values, row by row.
    pub fn into_rows(mut self, element: DataType) -> Result<ValuesWithGaps> {
        let batch = self.batch_as(element, usize::MAX)?;
        Ok(if self.size().layout == Layout::RowMajor {
            batch
        } else {
            batch.by_rows(&self.shape())
        })
    }

    pub fn into_table(self) -> Result<Tensor> {
        let (shape, element) = (self.shape(), self.element);
        Ok(Tensor::new(shape, self.into_rows(element)?.values)?)
    }
}

/// Converts values to another type. `first` is the index of the first, for messages. Values may be
/// rounded only if `rounded` is given, which counts them.
fn converted(
    values: Values,
    element: DataType,
    first: usize,
    rounded: Option<&mut usize>,
) -> Result<Values> {
    with_type!(element, T => values.convert::<T>(first, rounded).map(Values::from))
        .map_err(|error| anyhow!("{error}; choose a type with --type"))
}
