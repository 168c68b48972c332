//! The work-groups of a range that leaves them open.
//!
//! A driver must find a local size that divides the global one, and for a prime that is 1, which
//! leaves most of a GPU idle. PoCL also compiles a kernel again for each size that it finds. So
//! the library picks among a few sizes for PoCL. And where a kernel cannot tell, the work-items that
//! fill no whole group get a launch of their own.

use crate::driver::DeviceInfo;

/// The local sizes for a driver that compiles each.
const COMPILED_SIZES: [usize; 2] = [256, 16];

/// Other drivers do well with a multiple of this.
const GOOD_DIVISOR: usize = 32;

/// A range of fewer work-items takes less time than a second launch does on those drivers.
const LONG_RANGE: usize = 1 << 14;

/// The second launch takes at most one in this many work-items.
const LARGEST_TAIL: usize = 8;

/// How the names begin that tell a kernel its work-group or its launch's size, or could hide such a use.
const REVEALING: [&str; 12] = [
    "get_global_size",
    "get_global_offset",
    "get_global_linear_id",
    "get_num_",
    "get_group_id",
    "get_local_",
    "get_enqueued_",
    "get_sub_group",
    "get_max_sub_group",
    "work_group_",
    "sub_group_",
    "__",
];

/// The names with two underscores that tell nothing.
const QUALIFIERS: [&str; 8] =
    ["kernel", "global", "local", "constant", "private", "read_only", "write_only", "attribute__"];

/// Whether a program's kernels know their place only by `get_global_id`, so that they cannot tell one
/// launch from two.
pub(super) fn is_oblivious(source: &str, options: &str) -> bool {
    let code = without_comments(&source.replace("\\\r\n", "").replace("\\\n", ""));
    let code = format!("{code} {}", options.replace("-D", " "));
    let reveals = |word: &str| {
        let is_qualifier = word.strip_prefix("__").is_some_and(|rest| QUALIFIERS.contains(&rest));
        matches!(word, "asm" | "include" | "include_next")
            || (!is_qualifier && REVEALING.iter().any(|start| word.starts_with(start)))
    };
    let mut words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    !words.any(reveals) && ["##", "%:", "??"].iter().all(|pasting| !code.contains(pasting))
}

/// Drops the comments before the first quote, after which what looks like one may be text.
fn without_comments(mut source: &str) -> String {
    let mut code = String::new();
    while let Some(at) = source.find(['/', '"', '\'']).filter(|&at| source[at..].starts_with('/')) {
        let (before, after) = (&source[..at], &source[at + 1..]);
        source = match after.split_at_checked(1) {
            Some(("/", rest)) => rest.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
            Some(("*", rest)) => rest.split_once("*/").map_or("", |(_, rest)| rest),
            _ => after,
        };
        code.extend([before, " "]);
    }
    code + source
}

/// How the first dimension of a range is launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Groups {
    /// The local size, unless it is left to the driver.
    pub size: Option<usize>,
    /// The work-items at the end that get a launch of their own.
    pub tail: usize,
}

/// What [`choose`](Self::choose) needs to know of a kernel and its device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grouping {
    compiles_each_size: bool,
    is_oblivious: bool,
    compute_units: usize,
    largest: usize,
}

impl Grouping {
    pub fn new(device: &DeviceInfo, kernel_limit: usize, is_oblivious: bool) -> Self {
        Self {
            compiles_each_size: device.pocl_version().is_some(),
            is_oblivious,
            compute_units: device.compute_units as usize,
            largest: kernel_limit.min(device.max_work_item_sizes[0]),
        }
    }

    /// For a range of so many `items`, with `width` in its first dimension, in launches at most `slice` wide.
    pub fn choose(&self, width: usize, items: usize, slice: usize, has_passes: bool) -> Groups {
        let may_split =
            |size: usize| self.is_oblivious && !has_passes && width >= LARGEST_TAIL * size;
        if !self.compiles_each_size {
            let size = COMPILED_SIZES[0];
            let gains = items >= LONG_RANGE && !width.is_multiple_of(GOOD_DIVISOR);
            return Groups {
                size: None,
                tail: if gains && may_split(size) { width % size } else { 0 },
            };
        }
        let suits = |&size: &usize| {
            size <= self.largest.min(slice)
                && items / size >= self.compute_units
                && (width.is_multiple_of(size) || may_split(size))
        };
        // Groups of one would cost a long range more, call after call, than the driver's compiling does.
        let size = COMPILED_SIZES.into_iter().find(suits).or((items < LONG_RANGE).then_some(1));
        Groups { size, tail: size.map_or(0, |size| width % size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(
        compiles_each_size: bool,
        is_oblivious: bool,
        width: usize,
    ) -> (Option<usize>, usize) {
        let grouping =
            Grouping { compiles_each_size, is_oblivious, compute_units: 4, largest: 256 };
        let Groups { size, tail } = grouping.choose(width, width, usize::MAX, false);
        (size, tail)
    }

    #[test]
    fn pocl_gets_few_sizes_and_a_group_for_each_core() {
        assert_eq!(chosen(true, true, 1_000_003), (Some(256), 67));
        assert_eq!(chosen(true, false, 1_000_003), (None, 0));
        assert_eq!(chosen(true, false, 1_000_000), (Some(16), 0));
        assert_eq!(chosen(true, false, 1001), (Some(1), 0));
        assert_eq!(chosen(true, true, 256), (Some(16), 0));
        assert_eq!(chosen(true, true, 7), (Some(1), 0));
    }

    #[test]
    fn other_drivers_get_a_second_launch_only_for_a_long_awkward_range() {
        assert_eq!(chosen(false, true, 1_000_003), (None, 67));
        for (is_oblivious, width) in [(false, 1_000_003), (true, 1_000_000), (true, 1009)] {
            assert_eq!(chosen(false, is_oblivious, width), (None, 0));
        }
    }

    #[test]
    fn a_program_is_oblivious_only_if_it_cannot_learn_its_launch() {
        assert!(is_oblivious("kernel void f(global int* x) { x[get_global_id(0)] = 1; }", "-w"));
        assert!(is_oblivious(
            "// ## includes get_local_id\n__global plasma / /* it's */ group_count",
            ""
        ));
        assert!(!is_oblivious("printf(\"//\"); get_local_id(0)", ""));
        for source in
            ["__asm__", "get_global_size(0)", "get_group_\\\nid(0)", "#include \"a.h\"", "a##b"]
        {
            assert!(!is_oblivious(source, ""), "{source}");
        }
        assert!(!is_oblivious("N", "-D N=get_num_groups(0)"));
    }
}
