//! The cases of a sweep, drawn from a seed.

use std::fmt;

use cl_actors_kernels::DataType;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Where a case's data lies, and who calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Calls go back to back, with the data on the device.
    Device,
    /// One call at a time goes from host vectors to host vectors.
    Host,
    /// Many callers do that at once.
    Callers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Random,
    /// Whole numbers below 1,000.
    Narrow,
    /// Whole numbers below 2^20. Only fixed cases have these.
    TwentyBits,
    /// Each order of magnitude is as likely as any other.
    Skewed,
    Sorted,
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub mode: Mode,
    pub job: &'static str,
    pub option: &'static str,
    pub data_type: DataType,
    pub distribution: Distribution,
    /// The number of values, of a search's keys, or of a matrix's rows.
    pub len: usize,
    /// The length of the sorted array or of a mean segment, or a matrix's columns. Otherwise 0.
    pub other: usize,
    pub seed: u64,
}

/// A job, its options, and how many cases it gets.
type Share = (&'static str, &'static [&'static str], usize);

const ON_THE_DEVICE: [Share; 6] = [
    ("scan", &["exclusive", "inclusive", "wide", "min", "max", "segments", "operator"], 49),
    ("reduce", &["sum", "wide", "min", "max", "argmin", "argmax"], 48),
    ("select", &["flagged", "keep_if", "unique", "run_lengths"], 48),
    ("sort", &["ascending", "descending", "values", "argsort"], 48),
    ("search", &["lower", "bounds"], 48),
    ("matvec", &["row-major", "column-major"], 48),
];

/// These are drawn for each of the two modes that begin on the host.
const FROM_THE_HOST: [Share; 7] = [
    ("scan", &["inclusive"], 6),
    ("reduce", &["sum"], 6),
    ("select", &["keep_if"], 6),
    ("sort", &["ascending"], 6),
    ("search", &["lower"], 6),
    ("matvec", &["row-major"], 6),
    ("eigen", &["all"], 3),
];

/// These are drawn last, with their data on the device.
const GROUPS: Share = (
    "groups",
    &[
        "sum_by",
        "sum_by_sparse",
        "segment_sum",
        "segment_sort",
        "scan_rows",
        "scan_columns",
        "top",
        "median",
        "histogram",
    ],
    54,
);

/// The types that CuPy and PyTorch both have for every job.
const HOST_TYPES: [DataType; 4] = [DataType::I32, DataType::I64, DataType::F32, DataType::F64];

const LONGEST_OF_MANY_CALLERS: f64 = 2e3;

/// The peer for eigenvalues takes a dense matrix.
const LARGEST_ORDER: f64 = 2e3;

/// All cases of a sweep, whose arrays have up to `longest` elements.
pub fn draw(seed: u64, longest: f64) -> Vec<Case> {
    let (random, mut cases) = (&mut StdRng::seed_from_u64(seed), Vec::new());
    let modes = [(Mode::Device, &ON_THE_DEVICE[..]), (Mode::Host, &FROM_THE_HOST)];
    for (mode, shares) in
        modes.into_iter().chain([(Mode::Callers, &FROM_THE_HOST[..]), (Mode::Device, &[GROUPS])])
    {
        for &(job, options, count) in shares {
            for index in 0..count {
                // Each case has a stretch of the lengths to itself, so that no sweep lacks a size.
                let place = (index as f64 + random.random::<f64>()) / count as f64;
                let option = pick(options, random);
                cases.push(Case::draw(mode, job, option, place, longest, random));
            }
        }
    }
    cases
}

/// Cases that a draw would seldom meet: the longest sorts of each kind of data, and typical short requests.
pub fn fixed(seed: u64, longest: f64) -> Vec<Case> {
    use Distribution::{Constant, Narrow, Random, Skewed, Sorted, TwentyBits};
    let case = |mode, (job, option), data_type, distribution, (len, other)| Case {
        mode,
        job,
        option,
        data_type,
        distribution,
        len,
        other,
        seed,
    };
    let long_sort = |data_type, distribution| {
        case(Mode::Device, ("sort", "ascending"), data_type, distribution, (longest as usize, 0))
    };
    let mut cases = vec![long_sort(DataType::F32, Random), long_sort(DataType::F64, Random)];
    for data_type in [DataType::U32, DataType::U64] {
        cases.extend(
            [Random, TwentyBits, Narrow, Skewed, Sorted, Constant]
                .map(|data| long_sort(data_type, data)),
        );
    }
    cases.extend([
        case(Mode::Host, ("scan", "inclusive"), DataType::I32, Random, (23, 0)),
        case(Mode::Callers, ("reduce", "sum"), DataType::F32, Random, (23, 0)),
        case(Mode::Callers, ("sort", "ascending"), DataType::F32, Random, (23, 0)),
        case(Mode::Callers, ("eigen", "all"), DataType::F64, Random, (32, 0)),
        case(Mode::Callers, ("matvec", "row-major"), DataType::F32, Random, (8192, 8192)),
    ]);
    cases
}

fn pick<T: Copy>(choices: &[T], random: &mut StdRng) -> T {
    *choices.choose(random).expect("no list of choices is empty")
}

/// The odd length at a place from 0 to 1 between 10 and `longest`, by the logarithm.
fn odd_len(place: f64, longest: f64) -> usize {
    (10.0 * (longest / 10.0).powf(place)) as usize | 1
}

impl Case {
    fn draw(
        mode: Mode,
        job: &'static str,
        option: &'static str,
        place: f64,
        longest: f64,
        random: &mut StdRng,
    ) -> Self {
        let types = match (job, option, mode) {
            ("matvec" | "eigen", ..) => &[DataType::F32, DataType::F64][..],
            (_, _, Mode::Host | Mode::Callers) => &HOST_TYPES,
            (_, "operator", _) => &DataType::NUMBERS,
            _ => DataType::ALL,
        };
        let distributions = {
            use Distribution::{Constant, Narrow, Random, Skewed, Sorted};
            [Random, Random, Narrow, Skewed, Sorted, Constant]
        };
        let len = match (job, mode) {
            ("eigen", Mode::Callers) => odd_len(place, 100.0),
            ("eigen", _) => odd_len(place, LARGEST_ORDER),
            (_, Mode::Callers) if job != "matvec" => odd_len(place, LONGEST_OF_MANY_CALLERS),
            _ => odd_len(place, longest),
        };
        let (len, other) = match (job, option) {
            ("search", _) => (len, odd_len(random.random(), longest)),
            (_, "segments") => (len, odd_len(random.random(), len as f64)),
            ("matvec", _) => {
                // Many callers have short vectors, and so a matrix that is about square.
                let aspect = if mode == Mode::Callers { 0.5 } else { random.random() };
                let rows = (len as f64).powf(aspect) as usize;
                (rows, len / rows)
            }
            _ => (len, 0),
        };
        let (data_type, distribution) = (pick(types, random), pick(&distributions, random));
        Self { mode, job, option, data_type, distribution, len, other, seed: random.random() }
    }

    /// The same kernels on a few values.
    pub fn shrunk(self) -> Self {
        Self { len: 11, other: self.other.min(11), ..self }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, option, data_type, len, other, .. } = self;
        let other = match self.job {
            "matvec" => format!("x{other}"),
            "search" => format!(" in {other}"),
            _ if *other > 0 => format!(" by {other}"),
            _ => String::new(),
        };
        let distribution = format!("{:?}", self.distribution).to_lowercase();
        f.pad(&format!("{option} {data_type} {len}{other} {distribution}, {mode}"))
    }
}
