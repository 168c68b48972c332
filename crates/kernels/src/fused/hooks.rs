//! A pass as its kernel sees it: what is loaded and stored, and the OpenCL C in between.
//!
//! The code of a formula and a user's own expression both come to the kernels in this form.

use super::pass::{Fold, TermId};
use crate::blocks::Op;
use crate::element::DataType;

/// How values lie in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    /// Their type in OpenCL C.
    pub name: &'static str,
    /// A type of the same size that has vectors, or else the same.
    pub bits: &'static str,
    pub bytes: usize,
}

impl From<DataType> for Stored {
    fn from(data_type: DataType) -> Self {
        let name = data_type.in_kernels();
        Self { name, bits: name, bytes: data_type.bytes() }
    }
}

impl Stored {
    /// The unsigned integer of this size, if there is one.
    pub fn unsigned(self) -> Option<DataType> {
        DataType::ALL.iter().find(|known| known.bytes() == self.bytes).map(|known| known.unsigned())
    }
}

/// An array that is loaded at the pass's own places, as `loaded->streamN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stream {
    pub array: usize,
    /// The scalar that is added to each place.
    pub shift: Option<usize>,
}

/// A scan, whose values a hook leaves in `step->scanN`. The later hooks find its results there.
#[derive(Clone, Copy, Debug)]
pub(super) struct ScanHook {
    pub op: Op,
    pub data_type: DataType,
    pub term: TermId,
}

/// A fold, whose values the last hook leaves in `step->foldN`. Its result is `folded->foldN`.
#[derive(Clone, Copy, Debug)]
pub(super) struct FoldHook {
    pub fold: Fold,
    pub values: DataType,
    pub result: DataType,
    pub term: TermId,
}

/// How an output is written. The hooks leave its values in `step->outputN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Store {
    /// At each place, perhaps in the memory of this array.
    Each {
        over: Option<usize>,
    },
    /// At the places that the last hook flags in `step->kept`, closed up.
    Kept,
    Single,
    /// By the last hook itself, into as many zeros as this scalar says.
    Marked {
        len: usize,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Hooks {
    pub name: String,
    pub arrays: Vec<Stored>,
    pub lead: Option<usize>,
    /// Each scalar, and whether it may be on the device.
    pub scalars: Vec<(Stored, bool)>,
    pub streams: Vec<Stream>,
    pub scans: Vec<ScanHook>,
    pub folds: Vec<FoldHook>,
    pub outputs: Vec<(Store, Stored)>,
    /// The fields of a step in which hooks leave booleans for later ones.
    pub flags: Vec<String>,
    /// The body of the hook before each scan, and then of the last.
    pub bodies: Vec<String>,
    /// The body of `write_singles`.
    pub singles: String,
    /// The types whose arithmetic the bodies use. A user's expression has none, and takes no vectors.
    pub arithmetic: Option<Vec<DataType>>,
    pub can_fail: bool,
    pub is_backwards: bool,
    /// Whether the bodies read arrays at other places than their own.
    pub reads_elsewhere: bool,
    /// About how many instructions a place takes.
    pub weight: usize,
}

impl Hooks {
    /// The numbers of the outputs that are written in a certain way.
    pub fn outputs_that(&self, test: fn(Store) -> bool) -> impl Iterator<Item = usize> {
        (0..self.outputs.len()).filter(move |&output| test(self.outputs[output].0))
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.outputs_that(|store| store == Store::Kept)
    }

    pub fn keeps(&self) -> bool {
        self.kept().next().is_some()
    }

    /// The scans, and a selection's count.
    pub fn stages(&self) -> usize {
        self.scans.len() + usize::from(self.keeps())
    }

    pub fn has_ledger(&self) -> bool {
        self.stages() + self.folds.len() > 0
    }

    /// Whether the kernel takes this array with its offset, and with a length that may be on the
    /// device. Devices limit the size of a kernel's arguments, so only the first arrays are taken so.
    pub fn has_extent(&self, array: usize) -> bool {
        array < 12 || self.lead == Some(array)
    }
}
