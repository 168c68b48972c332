//! The functions of a formula's text that work on groups.

use cl_actors_kernels::Axis::{Columns, Rows};
use cl_actors_kernels::Op;
use cl_actors_kernels::Statistic::{self, Count, Max, Mean, Min, Sum};

use crate::error::Result;
use crate::formula::graph::{Graph, Id};
use crate::syntax::{Statements, SyntaxKind};

/// A function's name, the least and the most arguments that it takes, and what it adds to a graph.
pub(super) type Named = (&'static str, [usize; 2], fn(&mut Graph, &[Id]) -> Result<Id>);

pub(super) const OF_GROUPS: &[Named] = &[
    ("sum_by", [2, 2], |graph, x| Ok(graph.by_key(Sum, x[0], x[1])?[1])),
    ("count_by", [1, 2], |graph, x| Ok(graph.by_key(Count, x[0], x[x.len() - 1])?[1])),
    ("mean_by", [2, 2], |graph, x| Ok(graph.by_key(Mean, x[0], x[1])?[1])),
    ("min_by", [2, 2], |graph, x| Ok(graph.by_key(Min, x[0], x[1])?[1])),
    ("max_by", [2, 2], |graph, x| Ok(graph.by_key(Max, x[0], x[1])?[1])),
    ("cumsum_by", [2, 2], |graph, x| graph.scan_by_key(Op::Sum, x[0], x[1])),
    ("cummin_by", [2, 2], |graph, x| graph.scan_by_key(Op::Min, x[0], x[1])),
    ("cummax_by", [2, 2], |graph, x| graph.scan_by_key(Op::Max, x[0], x[1])),
    ("segment_sum", [2, 2], |graph, x| graph.by_segment(Sum, x[0], x[1])),
    ("segment_count", [2, 2], |graph, x| graph.by_segment(Count, x[0], x[1])),
    ("segment_mean", [2, 2], |graph, x| graph.by_segment(Mean, x[0], x[1])),
    ("segment_min", [2, 2], |graph, x| graph.by_segment(Min, x[0], x[1])),
    ("segment_max", [2, 2], |graph, x| graph.by_segment(Max, x[0], x[1])),
    ("segment_sort", [2, 2], |graph, x| graph.sort_segments(x[0], x[1], false)),
    ("segment_argsort", [2, 2], |graph, x| graph.sort_segments(x[0], x[1], true)),
    ("row_sum", [1, 1], |graph, x| graph.by_line(Sum, Rows, x[0])),
    ("row_mean", [1, 1], |graph, x| graph.by_line(Mean, Rows, x[0])),
    ("row_min", [1, 1], |graph, x| graph.by_line(Min, Rows, x[0])),
    ("row_max", [1, 1], |graph, x| graph.by_line(Max, Rows, x[0])),
    ("column_sum", [1, 1], |graph, x| graph.by_line(Sum, Columns, x[0])),
    ("column_mean", [1, 1], |graph, x| graph.by_line(Mean, Columns, x[0])),
    ("column_min", [1, 1], |graph, x| graph.by_line(Min, Columns, x[0])),
    ("column_max", [1, 1], |graph, x| graph.by_line(Max, Columns, x[0])),
    ("offsets", [1, 1], |graph, x| graph.offsets(x[0])),
    ("top", [2, 2], |graph, x| graph.top(x[0], x[1], "top")),
    ("argtop", [2, 2], |graph, x| graph.top(x[0], x[1], "indices")),
    ("median", [1, 1], |graph, x| graph.quantile(x[0], None)),
    ("quantile", [2, 2], |graph, x| graph.quantile(x[0], Some(x[1]))),
    ("histogram", [4, 4], |graph, x| graph.histogram([x[0], x[1], x[2], x[3]], true)),
];

/// The statistic and the arguments, if this expression is a call such as `sum_by`. As one of a formula's
/// results, such a call gives its keys too.
pub(super) fn keyed_call<'a>(
    text: &str,
    statements: &'a Statements,
    position: usize,
) -> Option<(Statistic, &'a [usize])> {
    let SyntaxKind::Call(name, arguments) = &statements.tree[position].kind else { return None };
    Some((name.of(text).strip_suffix("_by")?.parse().ok()?, arguments))
}
