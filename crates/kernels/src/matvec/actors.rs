//! The product as kernel actors: one launch, or two where the sums are cut into parts that the first
//! cannot add up.

use cl_actors::{Device, Error, MemRef, Pipeline, Program, Result, SharedMemRef};

use super::matrix::Matrix;
use super::plan::{
    DEPTH, LINES, MAX_CPU_LANES, MOST_BLOCKS, NARROW_VECTORS, ProductPlan, ProductPlanner,
};
use crate::blocks::{Source, with_file};
use crate::element::{Float, require};
use crate::shape::Shape;

/// `alpha * matrix * x + beta * y`, with everything on the device.
pub(super) struct Product<T> {
    pub matrix: Matrix<SharedMemRef<T>>,
    pub x: SharedMemRef<T>,
    pub y: Option<SharedMemRef<T>>,
    pub factors: [T; 2],
}

impl<T: Float> Product<T> {
    pub fn plain(matrix: Matrix<SharedMemRef<T>>, x: SharedMemRef<T>) -> Self {
        Self { matrix, x, y: None, factors: [1.0, 0.0].map(T::from) }
    }
}

/// The matrix, x, the old y, and alpha and beta.
type Operands<T> = (SharedMemRef<T>, SharedMemRef<T>, SharedMemRef<T>, ProductPlan, [T; 2]);

pub(super) async fn spawn<T: Float>(
    device: &Device,
    shape: Shape,
) -> Result<Pipeline<Product<T>, MemRef<T>>> {
    let planner = ProductPlanner::new::<T>(shape, device.info());
    let program = build::<T>(device, &planner).await?;
    let of_width = async |width: &str| -> Result<_> {
        let dot = actor(&program, &format!("dot_{width}")).await?;
        Ok(dot.when(
            |launch: &Operands<T>| launch.3.is_dot,
            &actor(&program, &format!("blend_{width}")).await?,
        ))
    };
    let mut launch = of_width("any").await?;
    if shape != Shape::Cpu {
        launch = of_width("wide").await?.when(|launch| launch.3.is_wide, &launch);
        launch = actor(&program, "dot_narrow").await?.when(|launch| launch.3.is_narrow, &launch);
    }

    let none = device.zeros::<T>(0).await?.share();
    let plain = [1.0, 0.0].map(T::from);
    let unused = none.clone();
    let whole = &launch
        * Pipeline::rearrange(move |(Product { matrix, x, y, factors }, plan)| {
            (matrix.values, x, y.unwrap_or_else(|| unused.clone()), plan, factors)
        });

    let unused = none.clone();
    let parts = launch.carrying()
        * Pipeline::rearrange(move |(Product { matrix, x, y, factors }, plan)| {
            // A term that is left out must not overflow.
            let first = if factors[0] == T::default() { [T::default(); 2] } else { plain };
            ((matrix.values, x, unused.clone(), plan, first), (y, plan, factors))
        });
    let finish = launch
        * Pipeline::rearrange(
            move |(parts, (y, plan, factors)): (MemRef<T>, (Option<_>, _, _))| {
                (
                    parts.share(),
                    none.clone(),
                    y.unwrap_or_else(|| none.clone()),
                    planner.finish(&plan),
                    factors,
                )
            },
        );

    let plan = Pipeline::inline("matvec", move |product: Product<T>| {
        product.matrix.size.check(product.x.len(), product.y.as_ref().map(SharedMemRef::len))?;
        let plan = planner.product(product.matrix.size);
        Ok((product, plan))
    });
    Ok(whole.when(|(_, plan): &(_, ProductPlan)| plan.result_lines() == 1, &(finish * parts))
        * plan)
}

pub(super) fn overflow<T: Float>() -> Error {
    Error::Overflow(format!("a product or a sum of products does not fit {}", T::RUST_NAME))
}

async fn build<T: Float>(device: &Device, planner: &ProductPlanner) -> Result<Program> {
    require(T::NAME, device)?;
    let source = with_file!(Source::new(device).define("REAL", T::NAME), "sum.cl");
    if planner.shape == Shape::Cpu {
        return with_file!(source.define("MAX_LANES", MAX_CPU_LANES), "cpu.cl").build().await;
    }
    let mut source = source.groups(planner.shape, planner.group_size)?.warps(T::TYPE);
    source = with_file!(
        source.hand_over().define("DEPTH", DEPTH).define("MOST_BLOCKS", MOST_BLOCKS),
        "parts.cl"
    );
    source = with_file!(source.define("NARROW_VECTORS", NARROW_VECTORS), "narrow.cl")
        .define("LINES", LINES);
    let wide = 16 / size_of::<T>();
    for (name, width, chunk) in
        [("any", 1, T::NAME.to_owned()), ("wide", wide, format!("{}{wide}", T::NAME))]
    {
        source = with_file!(
            source
                .define("NAME(x)", format_args!("x##_{name}"))
                .define("WIDTH", width)
                .define("CHUNK", chunk)
                .define("STEPS", if width == 1 { 4 } else { 2 }),
            "gpu.cl"
        );
    }
    source.build().await
}

async fn actor<T: Float>(
    program: &Program,
    kernel: &str,
) -> Result<Pipeline<Operands<T>, MemRef<T>>> {
    let declared = program
        .kernel::<Operands<T>>(kernel)
        .named("matvec")
        .direct()
        .input()
        .input()
        .input()
        .output_over::<MemRef<T>>(2, |(.., plan, _)| plan.result_lines() * plan.len())
        .skip()
        .skip()
        .scalar_with(|(.., plan, _)| plan.outer as u64)
        .scalar_with(|(.., plan, _)| plan.inner as u64)
        .scalar_with(|(.., plan, _)| plan.part_len as u64)
        .scalar_with(|(.., plan, _)| plan.lanes as u32)
        .scalar_with(|(.., plan, _)| u32::from(plan.weighted))
        .scalar_with(|(.., [alpha, _])| *alpha)
        .scalar_with(|(.., [_, beta])| *beta)
        .status(|_| overflow::<T>())
        .scalar_with(|(.., plan, _)| plan.parts_to_add as u32)
        .persistent::<u8>(|(.., plan, _)| match plan.parts_to_add {
            0 => 0,
            parts => MOST_BLOCKS * size_of::<u32>() + parts * plan.len() * size_of::<T>(),
        })
        .range(|(.., plan, _)| plan.range);
    // SAFETY: only `spawn` sends to it, with a plan for the arrays' checked sizes. An x that is
    // missing is not weighted with, and a y that is missing has a beta of 0. Each result is written,
    // by the work-item that read its old value. The counts in the persistent memory are 0 after
    // every launch, and parts are read from it only once they are written.
    unsafe { declared.spawn() }.await
}
