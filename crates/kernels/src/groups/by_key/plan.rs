//! Chooses the tables from a sample of the rows, and larger ones if those turn out too small.
//!
//! No choice changes a result, since every way sums exactly.

use crate::element::DataType;

/// What `table.cl` has of each.
const HEADER_BYTES: usize = 256;
const SPARE_PLANES: usize = 3;

/// The table of all keys takes at most so many bytes for each row, which is less than a sort would.
const BYTES_FOR_A_ROW: usize = 16;
const LEAST_BUDGET: usize = 1 << 20;

/// How much larger each further table is.
const GROWTH: usize = 32;

/// The table has planes for values that are so many powers of two beyond those of the sample.
const EXPONENT_MARGIN: i64 = 96;

/// What the kernels gather, and the room that they have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gathered {
    pub keys: DataType,
    /// The values' wide type.
    pub values: DataType,
    pub sums: bool,
    pub counts: bool,
    /// How many of the least and the greatest value.
    pub extremes: usize,
    pub samples: usize,
    pub cache_bytes: usize,
    pub most_copies: usize,
    /// Beyond this, a sort is faster than atomics that miss every cache.
    pub most_slots: usize,
    pub largest_buffer: usize,
}

/// The report of `survey.cl`.
#[derive(Clone, Copy, Debug)]
struct Survey {
    ranks: [u64; 2],
    exponents: [i64; 2],
    /// About how many keys all rows have.
    groups: usize,
    /// Whether so many keys were seen only once that there may be far more.
    has_long_tail: bool,
    /// Whether some keys are so frequent that their rows would queue up at the table of all keys.
    has_frequent_keys: bool,
}

/// The table of all keys.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    gathered: Gathered,
    survey: Survey,
    budget: usize,
    pub slots: usize,
    /// The least rank, if the table is dense.
    least: Option<u64>,
    has_all_planes: bool,
}

impl Gathered {
    pub fn rank_bytes(self) -> usize {
        self.keys.bytes().max(4)
    }

    /// The bytes of one copy of a slot's counters.
    fn counter_bytes(self, planes: usize) -> usize {
        4 * usize::from(self.counts) + self.extremes * self.values.bytes() + 8 * planes
    }

    /// The first table to try for `len` rows, unless a sort is better.
    pub fn plan(self, report: [u64; 7], len: usize) -> Option<Plan> {
        let [not_least, greatest, not_lowest, highest, seen, twice, thrice] = report;
        // Chao's estimate, from the keys that were seen exactly once and exactly twice.
        let (singles, doubles) = ((seen - twice) as usize, (twice - thrice) as usize);
        let survey = Survey {
            ranks: [!not_least, greatest],
            exponents: if highest == 0 { [1; 2] } else { [!not_lowest as i64, highest as i64] },
            groups: (seen as usize + singles * singles / (2 * doubles + 2)).min(len),
            has_long_tail: singles > self.samples / 16,
            has_frequent_keys: self.samples - (seen + twice + thrice) as usize > self.samples / 512,
        };
        let budget = (BYTES_FOR_A_ROW * len).max(LEAST_BUDGET).min(self.largest_buffer);
        let slots = (3 * survey.groups + 256).next_multiple_of(2);
        let hashed =
            Plan { gathered: self, survey, budget, slots, least: None, has_all_planes: false };
        let most_dense = slots * if survey.has_long_tail { GROWTH } else { 2 };
        let dense = hashed.dense().filter(|dense| dense.slots <= most_dense && dense.fits());
        dense.or_else(|| hashed.within_budget(survey.groups))
    }
}

impl Plan {
    /// The same as a dense table, for the sample's ranks and some more on both sides.
    fn dense(self) -> Option<Self> {
        let [least, greatest] = self.survey.ranks;
        let span = usize::try_from(greatest - least).ok().filter(|&span| span < 1 << 31)?;
        let below = span / 32 + 4;
        let slots = (below + span + span / 8 + 12).next_multiple_of(2);
        Some(Self { slots, least: Some(least.saturating_sub(below as u64)), ..self })
    }

    fn fits(self) -> bool {
        self.bytes() <= self.budget && self.slots <= self.gathered.most_slots
    }

    /// This hashed table, or the largest that fits if that may still hold so many keys.
    fn within_budget(self, groups: usize) -> Option<Self> {
        let fitting = self.budget.saturating_sub(HEADER_BYTES) / self.slot_bytes();
        let plan =
            Self { slots: self.slots.min(fitting).min(self.gathered.most_slots) / 2 * 2, ..self };
        plan.holds(groups).then_some(plan)
    }

    /// Whether so many keys are sure to have found their slots. Beyond that it depends on timing.
    pub fn holds(self, groups: usize) -> bool {
        self.least.is_some() || 10 * groups <= 7 * self.slots
    }

    /// The next table to try, unless it is time to sort.
    ///
    /// A launch stops at its first failure, so it may not have seen the others. Each table is therefore
    /// larger in every way, whichever failure came first.
    pub fn larger(self) -> Option<Self> {
        let slots = match self.least {
            Some(_) => (3 * self.survey.groups + 256).max(self.slots).next_multiple_of(2),
            None => self.slots * GROWTH,
        };
        let has_all_planes = self.least.is_none() || self.gathered.values.bytes() == 4;
        let larger = Self { slots, least: None, has_all_planes, ..self }
            .within_budget(self.survey.groups)?;
        let is_new = self.least.is_some() || larger.slots > self.slots || !self.has_all_planes;
        is_new.then_some(larger)
    }

    /// The exponent at the bottom of the lowest plane, and the planes that values can have their first
    /// pieces in. The sample's greatest values lie near the top of theirs, so most others share it.
    fn planes(self) -> (i64, usize) {
        let (Gathered { values, sums, .. }, [lowest, highest]) =
            (self.gathered, self.survey.exponents);
        if !values.is_float() || !sums {
            return (0, sums.into());
        }
        let last = if values.bytes() == 4 { 254 } else { 2046 };
        let margin = if self.has_all_planes { last } else { EXPONENT_MARGIN };
        let (lowest, top) = ((lowest - margin).max(1), highest + 3);
        let origin = top - ((top - lowest) as u64).next_multiple_of(32) as i64;
        (origin, ((highest + margin).min(last) - origin) as usize / 32 + 1)
    }

    /// So many planes of first pieces, with that for the second pieces of the highest.
    fn with_second_pieces(self, planes: usize) -> usize {
        if planes == 0 { 0 } else { planes + self.gathered.values.bytes() / 8 }
    }

    fn all_planes(self) -> usize {
        self.with_second_pieces(self.planes().1) + if self.gathered.sums { SPARE_PLANES } else { 0 }
    }

    fn slot_bytes(self) -> usize {
        let rank = if self.least.is_some() { 0 } else { self.gathered.rank_bytes() };
        4 + rank + self.gathered.counter_bytes(self.all_planes())
    }

    pub fn bytes(self) -> usize {
        HEADER_BYTES + self.slots * self.slot_bytes()
    }

    /// For `open_table`.
    pub fn table_layout(self, seed: u64) -> [u64; 8] {
        let (slots, planes, origin) =
            (self.slots as u64, self.all_planes() as u64, self.planes().0);
        [
            slots,
            planes,
            origin as u64,
            self.least.is_some().into(),
            self.least.unwrap_or(0),
            seed,
            0,
            0,
        ]
    }

    /// Whether a cache would take so few of the rows that it only costs time.
    pub fn is_scattered(self) -> bool {
        !self.survey.has_frequent_keys && self.survey.groups as u64 > 4 * self.cache_layout()[0]
    }

    /// For `open_cache`. It has the planes of the sample's values.
    pub fn cache_layout(self) -> [u64; 8] {
        let (gathered, (origin, planes)) = (self.gathered, self.planes());
        let plane_of =
            |exponent: i64| ((exponent - origin).max(0) as usize / 32).min(planes.max(1) - 1);
        let [lowest, highest] = self.survey.exponents;
        let (first, last) = (plane_of(lowest - 4), plane_of(highest));
        let planes = self.with_second_pieces(planes.min(last - first + 1));
        let (room, counters) = (gathered.cache_bytes, gathered.counter_bytes(planes));
        let is_dense = self.least.is_some() && self.slots * (4 + counters) <= room;
        let (slots, own) = match is_dense {
            true => (self.slots, 4),
            false => {
                let own = 4 + gathered.rank_bytes();
                ((6 * self.survey.groups + 32).min(room / (own + counters)) / 2 * 2, own)
            }
        };
        let copies = 1 << ((room / slots - own) / counters).clamp(1, gathered.most_copies).ilog2();
        [slots, copies, planes, first, is_dense.into(), 0, 0, 0].map(|word| word as u64)
    }
}
