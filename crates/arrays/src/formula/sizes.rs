//! The numbers and lengths of one call, which the host works out as they are needed.

use std::collections::BTreeSet;

use cl_actors_kernels::fused::Function;

use super::graph::{Graph, Id, Kind};
use super::numbers;
use crate::element::Exact;
use crate::error::{Error, Result};

/// The most elements of an array. A kernel can name every place below it.
const LONGEST: i128 = 1 << 48;

/// The values that the host works a scalar, or an array's length, out from. `None` if it must be
/// told: by the call for an input, and else by the device.
pub(super) fn sources(graph: &Graph, id: Id) -> Option<Vec<Id>> {
    let node = &graph[id];
    let size_of = |own: Id| graph[own].length.unwrap_or(own);
    let is_whole = |own: &Id| graph[*own].is_weak || !graph[*own].data_type.is_float();
    match &node.kind {
        Kind::Apply(function, operands) => {
            let is_exact = is_whole(&id) && operands.iter().all(is_whole);
            (is_exact && (node.is_weak || numbers::has_function(*function))
                || is_weak_cast(graph, id))
            .then(|| operands.clone())
        }
        Kind::Concatenate(parts) => {
            Some(parts.iter().filter_map(|&own| graph[own].length).collect())
        }
        Kind::Literal(_) | Kind::Len(_) | Kind::Range(_) | Kind::Slice(..) => {
            Some(node.kind.operands().into_iter().map(size_of).collect())
        }
        _ => None,
    }
}

/// Whether a scalar, or the length that an array defines, follows from the call's lengths and
/// parameters alone. A scalar with a type of its own may be on the device.
pub(super) fn is_static(graph: &Graph, id: Id) -> bool {
    let is_input = |own: Id| matches!(graph[own].kind, Kind::Input(_));
    let mut open = BTreeSet::from([id]);
    while let Some(own) = open.pop_last() {
        match sources(graph, own) {
            Some(sources) => open.extend(sources),
            None if is_input(own) && (graph[own].is_weak || graph[own].length.is_some()) => {}
            None => return false,
        }
    }
    true
}

/// Whether the value gives a Python number its type.
pub(super) fn is_weak_cast(graph: &Graph, id: Id) -> bool {
    matches!(&graph[id].kind, Kind::Apply(Function::Cast, of) if graph[of[0]].is_weak)
}

/// The places that a slice takes.
#[derive(Clone, Copy)]
pub(crate) struct Stride {
    pub start: i128,
    pub step: i128,
    len: i128,
}

/// For each value of a graph, its number if it is a scalar, or its length if it defines one.
pub(crate) struct Sizes {
    known: Vec<Option<Exact>>,
    /// The longest range whose length comes from the device.
    pub longest_found_range: usize,
}

impl Sizes {
    pub fn new(graph: &Graph) -> Self {
        Self { known: vec![None; graph.nodes.len()], longest_found_range: usize::MAX }
    }

    pub fn tell(&mut self, id: Id, number: Exact) {
        self.known[id] = Some(number);
    }

    pub fn tell_len(&mut self, length: Id, len: usize) {
        self.tell(length, Exact::Integer(len as i128));
    }

    pub fn knows(&self, id: Id) -> bool {
        self.known[id].is_some()
    }

    pub fn len(&mut self, graph: &Graph, length: Id) -> Result<usize> {
        self.integer(graph, length).map(|len| len as usize)
    }

    fn integer(&mut self, graph: &Graph, id: Id) -> Result<i128> {
        Ok(self.number(graph, id)?.integer().expect("the checker lets only integers be sizes"))
    }

    /// The scalar's number, or the length that the array defines. The call or the device has told
    /// all that it rests on.
    pub fn number(&mut self, graph: &Graph, id: Id) -> Result<Exact> {
        if let Some(number) = self.known[id] {
            return Ok(number);
        }
        let number = match &graph[id].kind {
            Kind::Literal(literal) => (*literal).into(),
            Kind::Len(of) => self.number(graph, graph.length(*of))?,
            Kind::Apply(function, operands) => self.apply(graph, id, *function, operands)?,
            _ => Exact::Integer(self.length(graph, id)?),
        };
        self.tell(id, number);
        Ok(number)
    }

    fn apply(
        &mut self,
        graph: &Graph,
        id: Id,
        function: Function,
        operands: &[Id],
    ) -> Result<Exact> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let operands = [self.number(graph, first)?, self.number(graph, last)?];
        let number =
            numbers::apply(function, &operands).map_err(|problem| graph.invalid_at(id, problem))?;
        let node = &graph[id];
        let fitted =
            if node.is_weak { Some(number) } else { numbers::cast(number, node.data_type) };
        fitted.ok_or_else(|| {
            let problem = format!("overflow: {} cannot hold {number}", node.data_type);
            Error::Overflow(graph.describe_at(node.origin, problem))
        })
    }

    fn length(&mut self, graph: &Graph, id: Id) -> Result<i128> {
        let len = match &graph[id].kind {
            Kind::Range(count) => match self.integer(graph, *count)?.max(0) {
                len if len > self.longest_found_range as i128 && !is_static(graph, id) => {
                    let most = self.longest_found_range;
                    let problem = format!(
                        "a range whose length depends on values may have {most} elements here, not {len}"
                    );
                    return Err(Error::TooLarge(graph.describe_at(graph[id].origin, problem)));
                }
                len => len,
            },
            Kind::Slice(..) => self.stride(graph, id)?.len,
            Kind::Concatenate(parts) => self.total_len(graph, parts)?,
            _ => unreachable!("a step waits for what the device must tell"),
        };
        if len > LONGEST {
            let problem = format!("an array of {len} elements is too long");
            return Err(Error::TooLarge(graph.describe_at(graph[id].origin, problem)));
        }
        Ok(len)
    }

    /// The length of these arrays and scalars, one after another.
    pub fn total_len(&mut self, graph: &Graph, parts: &[Id]) -> Result<i128> {
        parts
            .iter()
            .map(|&part| graph[part].length.map_or(Ok(1), |own| self.integer(graph, own)))
            .sum()
    }

    /// As in Python, a negative bound counts from the end, and bounds stop at the array's ends.
    pub fn stride(&mut self, graph: &Graph, slice: Id) -> Result<Stride> {
        let Kind::Slice(of, [start, stop, step]) = graph[slice].kind else {
            unreachable!("only a slice has a stride")
        };
        let len = self.integer(graph, graph.length(of))?;
        let step = step.map_or(Ok(1), |step| self.integer(graph, step))?.clamp(-LONGEST, LONGEST);
        if step == 0 {
            return Err(graph.invalid_at(slice, "the step of a slice cannot be 0"));
        }
        let (first, last) = if step > 0 { (0, len) } else { (len - 1, -1) };
        let mut bound = |given: Option<Id>, default: i128| -> Result<i128> {
            let Some(given) = given else { return Ok(default) };
            let bound = self.integer(graph, given)?;
            Ok(if bound < 0 { bound + len } else { bound }.clamp(first.min(last), first.max(last)))
        };
        let (start, stop) = (bound(start, first)?, bound(stop, last)?);
        Ok(Stride { start, step, len: ((stop - start + step - step.signum()) / step).max(0) })
    }

    /// An error unless the two lengths, which the value `id` needs to be equal, are.
    pub fn must_match(&mut self, graph: &Graph, id: Id, [first, second]: [Id; 2]) -> Result<()> {
        match (self.len(graph, first)?, self.len(graph, second)?) {
            (first, second) if first == second => Ok(()),
            (first, second) => Err(graph.invalid_at(
                id,
                format_args!("the arrays have different lengths, {first} and {second}"),
            )),
        }
    }
}
