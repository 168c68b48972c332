//! The product as kernel actors: one launch, or two where the sums are cut into parts that the first
//! cannot add up.

use cl_actors::{Device, Error, MemRef, Pipeline, Program, Result, SharedMemRef};

use super::matrix::MatrixSize;
use super::plan::{
    BYTES_AT_ONCE, DEPTH, LINES, MAX_CPU_LANES, MOST_BLOCKS, NARROW_VECTORS, ProductPlan,
    ProductPlanner, STEPS, WIDE_STEPS,
};
use crate::blocks::{Source, with_file};
use crate::element::{Float, require};
use crate::fitting::within_limits;
use crate::shape::Shape;

/// What goes with a matrix's values, x, and y if there is one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms<T> {
    pub size: MatrixSize,
    /// Alpha and beta.
    pub factors: [T; 2],
    /// How many vectors lie in x, one after another.
    pub vectors: usize,
    /// Whether an overflow fails the request.
    pub is_checked: bool,
}

impl<T: Float> Terms<T> {
    pub fn plain(size: MatrixSize) -> Self {
        Self { size, factors: [1.0, 0.0].map(T::from), vectors: 1, is_checked: true }
    }
}

/// `alpha * matrix * x + beta * y`, with everything on the device.
pub(super) type Product<T> = (SharedMemRef<T>, SharedMemRef<T>, Option<SharedMemRef<T>>, Terms<T>);

/// One launch: the matrix, x unless it adds up parts, and the old y.
type Operands<T> =
    (SharedMemRef<T>, Option<SharedMemRef<T>>, Option<SharedMemRef<T>>, ProductPlan, Terms<T>);

type Launch<T> = Pipeline<Operands<T>, MemRef<T>>;

pub(super) async fn spawn<T: Float>(
    device: &Device,
    shape: Shape,
) -> Result<Pipeline<Product<T>, MemRef<T>>> {
    let build = |info| async move {
        let planner = ProductPlanner::new::<T>(shape, &info);
        Ok((build::<T>(device, &planner).await?, planner))
    };
    let (program, planner) = within_limits(device, build).await?;
    let either = async |kind: &str| -> Result<Launch<T>> {
        let (dot, blend) = (format!("dot_{kind}"), format!("blend_{kind}"));
        let blend = actor(&program, &blend).await?;
        Ok(actor(&program, &dot).await?.when(|launch: &Operands<T>| launch.3.is_dot, &blend))
    };
    let any = either("any").await?;
    let mut launch = any.clone();
    if shape != Shape::Cpu {
        let is_wide = |launch: &Operands<T>| launch.3.is_wide;
        let one = either("wide").await?.when(is_wide, &any);
        let several = either("wide_several").await?.when(is_wide, &either("any_several").await?);
        launch = (actor(&program, "dot_narrow").await?)
            .when(|launch| launch.3.is_narrow, &one.when(|launch| launch.3.vectors == 1, &several));
    }

    let parts = launch.carrying()
        * Pipeline::rearrange(|(matrix, x, y, plan, terms): Operands<T>| {
            // A term that is left out must not overflow.
            let alpha = T::from(if terms.factors[0] == T::default() { 0.0 } else { 1.0 });
            let first = Terms { factors: [alpha, T::default()], ..terms };
            ((matrix, x, None, plan, first), (y, plan, terms))
        });
    let finish = any
        * Pipeline::rearrange(move |(parts, (y, plan, terms)): (MemRef<T>, _)| {
            (parts.share(), None, y, planner.finish(&plan), terms)
        });
    let plan = Pipeline::inline("matvec", move |(matrix, x, y, terms): Product<T>| {
        terms.size.check(x.len(), terms.vectors, y.as_ref().map(SharedMemRef::len))?;
        Ok((matrix, Some(x), y, planner.product(terms.size, terms.vectors), terms))
    });
    Ok(launch.when(|launch| launch.3.result_lines() == 1, &(finish * parts)) * plan)
}

pub(super) fn overflow<T: Float>() -> Error {
    Error::Overflow(format!("a product or a sum of products does not fit {}", T::RUST_NAME))
}

async fn build<T: Float>(device: &Device, planner: &ProductPlanner) -> Result<Program> {
    require(T::NAME, device)?;
    let source =
        Source::new(device).define("REAL", T::NAME).groups(planner.shape, planner.group_size)?;
    let mut source = with_file!(source, "sum.cl");
    if planner.shape == Shape::Cpu {
        return with_file!(source.define("MAX_LANES", MAX_CPU_LANES), "cpu.cl").build().await;
    }
    source = source
        .warps(T::TYPE)
        .hand_over()
        .define("DEPTH", DEPTH)
        .define("LINES", LINES)
        .define("REAL_BITS", T::TYPE.unsigned().in_kernels());
    source = with_file!(source.define("MOST_BLOCKS", MOST_BLOCKS), "parts.cl");
    source = with_file!(source.define("NARROW_VECTORS", NARROW_VECTORS), "narrow.cl");
    let wide = 16 / size_of::<T>();
    for (kind, width, steps) in [("any", 1, STEPS), ("wide", wide, WIDE_STEPS)] {
        for (count, at_once) in [("", 1), ("_several", BYTES_AT_ONCE / size_of::<T>())] {
            let chunk = if width == 1 { T::NAME.to_owned() } else { format!("{}{width}", T::NAME) };
            source = source
                .define("NAME(x)", format_args!("x##_{kind}{count}"))
                .define("WIDTH", width)
                .define("CHUNK", chunk)
                .define("STEPS", steps)
                .define("AT_ONCE", at_once);
            source = with_file!(source, "gpu.cl");
        }
    }
    // The blends then have two work-groups on each compute unit, with all their loads under way.
    source
        .build_with(if planner.shape == Shape::Nvidia { "-cl-nv-maxrregcount=128" } else { "" })
        .await
}

async fn actor<T: Float>(program: &Program, kernel: &str) -> Result<Launch<T>> {
    let declared = program
        .kernel::<Operands<T>>(kernel)
        .named("matvec")
        .direct()
        .input()
        .optional_input()
        .optional_input()
        .output_over::<MemRef<T>>(2, |(.., plan, _)| plan.len().saturating_mul(plan.result_lines()))
        .skip()
        .skip()
        .scalar_with(|(.., plan, _)| plan.outer as u64)
        .scalar_with(|(.., plan, _)| plan.inner as u64)
        .scalar_with(|(.., plan, _)| plan.part_len as u64)
        .scalar_with(|(.., plan, _)| plan.lanes as u32)
        .scalar_with(|(.., plan, _)| plan.vectors as u32)
        .scalar_with(|(.., plan, _)| plan.vectors_a_group as u32)
        .scalar_with(|(.., terms)| terms.factors[0])
        .scalar_with(|(.., terms)| terms.factors[1])
        .status(|_| overflow::<T>())
        .scalar_with(|(.., terms)| u32::from(terms.is_checked))
        .scalar_with(|(.., plan, _)| plan.parts_to_add as u32)
        .persistent::<u8>(|(.., plan, _)| match plan.parts_to_add {
            0 => 0,
            _ => MOST_BLOCKS * size_of::<u32>() + plan.kept_and_own()[0] * size_of::<T>(),
        })
        .scratch::<T>(|(.., plan, _)| plan.kept_and_own()[1])
        .range(|(.., plan, _)| plan.range);
    // SAFETY: only `spawn` sends to it, with a plan for the arrays' checked sizes. An x is missing
    // only in a blend of single elements, and a y that is missing has a beta of 0. Each result is written,
    // by the work-item that read its old value. The counts in the persistent memory are 0 after
    // every launch, and parts are read from it only once they are written.
    unsafe { declared.spawn() }.await
}
