//! Puts a pass's program together: its hooks, and an instance of the tuned blocks for each of its scans,
//! folds and kept arrays.

use cl_actors::Result;

use super::hooks::{Hooks, Store};
use super::layout::{Layout, row_elements};
use super::operands::{define_operands, define_steps, list};
use super::pass::Fold;
use crate::blocks::{Op, PREFETCH_BYTES, Source, with_file};
use crate::element::{Class, DataType, require};
use crate::reduce::{self, Wanted};
use crate::scan;
use crate::shape::Shape;

/// Adds a pass's operands and its hooks. Its kernel has parameters for the outputs of `declared`.
pub(super) fn with_hooks(
    source: Source,
    [hooks, declared]: [&Hooks; 2],
    layout: &Layout,
) -> Result<Source> {
    let source = with_file!(with_file!(sizes(source, hooks, layout)?, "simd.cl"), "faults.cl");
    let source = hooks.arithmetic.iter().flatten().try_fold(source, arithmetic)?;
    let source = define_steps(define_operands(source, declared), hooks, layout);
    Ok(with_file!(source, "operands.cl").code(&functions_of(hooks)))
}

/// `source` may hold a user's expression.
pub(super) fn program(source: Source, hooks: &Hooks, layout: &Layout) -> Result<Source> {
    let mut source = with_hooks(source, [hooks; 2], layout)?;
    if layout.row_len.is_some() {
        source = with_file!(source, "gpu_steps.cl");
    }
    let source = with_file!(folds(stages(source, hooks, layout)?, hooks)?, "folds.cl");
    Ok(match layout.row_len {
        Some(row_len) => with_file!(kept_in_rows(source, hooks, row_len)?, "in_rows.cl"),
        None => with_file!(
            with_file!(list(source, "EACH_KEPT", hooks.kept()), "walk.cl").steps(),
            "in_steps.cl"
        ),
    })
}

fn sizes(source: Source, hooks: &Hooks, layout: &Layout) -> Result<Source> {
    let (tuning, tile_len) = (layout.tiling.tuning, layout.tiling.tile_len);
    let (is_cpu, cache_bytes) =
        (tuning.shape == Shape::Cpu, source.device().info().global_cache / 2);
    let source = source
        .code("#pragma OPENCL FP_CONTRACT OFF\n")
        .groups(tuning.shape, tuning.group_size)?
        .flag("CPU", is_cpu)
        .flag("LOOK_BACK", tuning.look_back)
        .flag("CAN_FAIL", hooks.can_fail)
        .flag("BACKWARDS", hooks.is_backwards && hooks.stages() == 0 && !is_cpu)
        .flag("KEEPS", hooks.keeps())
        .define("CACHE_BYTES", cache_bytes)
        .define("TILE_LEN", tile_len)
        .define("WIDTH", layout.width)
        .define("SIMD", if is_cpu && hooks.arithmetic.is_some() { layout.width } else { 1 })
        .define("LOADS", layout.loads)
        .define("STAGES", hooks.stages())
        .define("FOLDS", hooks.folds.len())
        .define("SINGLES", hooks.outputs_that(|store| store == Store::Single).count())
        .hand_over();
    let Some(row_len) = layout.row_len else {
        return Ok(source.define("STEP_LEN", tuning.group_size * layout.width));
    };
    let (steps, widest) = (row_len / layout.width, row_elements(hooks).max().unwrap_or(4));
    let loaded: usize = hooks.streams.iter().map(|stream| hooks.arrays[stream.array].bytes).sum();
    // Look-back needs 256 words of scratch, and a portable fold two for each work-item.
    let words_each = if tuning.shape == Shape::Gpu && !hooks.folds.is_empty() { 2 } else { 1 };
    Ok(source
        .define("STEP_LEN", "(WARP_SIZE * WIDTH)")
        .define("STEPS", steps)
        .define(
            "EACH_STEP(X, a, b, c)",
            String::from_iter((0..steps).map(|step| format!("X({step}, a, b, c) "))),
        )
        .define("WIDEST_ROW_STRIDE", (row_len * widest / 16) | 1)
        .define("SCRATCH_VECTORS", (tuning.group_size * words_each).max(256) / 2)
        .define("TILES_AHEAD", PREFETCH_BYTES.div_ceil(tile_len * loaded.max(1)))
        .flag("MIXES_WIDTHS", row_elements(hooks).any(|bytes| bytes != widest)))
}

fn arithmetic(source: Source, &data_type: &DataType) -> Result<Source> {
    let name = data_type.in_kernels();
    require(name, source.device())?;
    source.instance(&format!("_{name}"), |source| {
        let source = source.define("TYPE", name);
        if data_type.is_float() {
            return Ok(with_file!(source, "floats.cl"));
        }
        let source = source
            .define("UNSIGNED_TYPE", data_type.unsigned().in_kernels())
            .define("BITS", 8 * data_type.bytes())
            .flag("IS_SIGNED", data_type.class() == Class::Signed);
        Ok(with_file!(source, "integers.cl"))
    })
}

/// The hooks as functions.
fn functions_of(hooks: &Hooks) -> String {
    let mut code = "#line 1 \"hooks\"\n".to_owned();
    for (number, body) in hooks.bodies.iter().enumerate() {
        let name = if number < hooks.scans.len() {
            format!("hook{number}")
        } else {
            "last_hook".to_owned()
        };
        code += &format!(
            "INLINE void {name}(HOOK_PARAMETERS) {{\n EACH_LANE {{\n{}}} }}\n",
            indented(body)
        );
    }
    let results = hooks
        .folds
        .iter()
        .enumerate()
        .map(|(n, own)| format!("{} fold{n}; ", own.result.in_kernels()));
    code + &format!(
        "typedef struct {{\n char unused; {}\n}} FoldResults;\n\
         INLINE void write_singles(Operands* o, const FoldResults* folded) {{\n \
         const uint k = 0; Step single, *step = &single;\n{}}}\n",
        String::from_iter(results),
        indented(&hooks.singles)
    )
}

fn indented(body: &str) -> String {
    body.lines().map(|line| format!("  {line}\n")).collect()
}

/// An instance of the scan's blocks for each scan, and one for a selection's count.
fn stages(mut source: Source, hooks: &Hooks, layout: &Layout) -> Result<Source> {
    let (tuning, tile_len) = (layout.tiling.tuning, layout.tiling.tile_len);
    let fetch_before = |stage: usize| {
        stage
            .checked_sub(1)
            .map_or("fetch_nothing".to_owned(), |own| format!("fetch_step_stage{own}"))
    };
    for stage in 0..hooks.stages() {
        let own = hooks.scans.get(stage);
        let (op, data_type) =
            own.map_or((Op::Sum, DataType::U64), |scan| (scan.op, scan.data_type));
        let vectors = layout.row_len.map_or(tuning.vectors, |len| len * data_type.bytes() / 16);
        source = source.instance(&format!("_stage{stage}"), |source| {
            let source = scan::numbers(
                source.flag("ANY_EQUAL", true),
                op,
                [data_type; 2],
                vectors.min(tuning.vectors),
            )?;
            let source =
                scan::tile_functions(source, tuning, vectors, tile_len * data_type.bytes())
                    .define("STAGE", stage)
                    .flag("CARRIES", own.is_some())
                    .define("TERM", own.map_or(0, |scan| scan.term))
                    .define("HOOK", format_args!("hook{stage}"))
                    .define("FETCH_BEFORE", fetch_before(stage))
                    .define("SCANNED", format_args!("scan{stage}"));
            let source = with_file!(source, "stage.cl");
            Ok(match (own, layout.row_len) {
                (None, _) => source,
                (Some(_), None) => with_file!(source, "cpu_scan.cl"),
                (Some(_), Some(_)) => with_file!(with_file!(source, "gpu_rows.cl"), "gpu_scan.cl"),
            })
        })?;
    }
    let source = source.define("COUNTING(name)", format_args!("name##_stage{}", hooks.scans.len()));
    let source = source.define("FETCH_LAST", fetch_before(hooks.scans.len()));
    Ok(list(source, "EACH_SCAN", 0..hooks.scans.len()))
}

/// An instance of the reduction's blocks for each fold.
fn folds(mut source: Source, hooks: &Hooks) -> Result<Source> {
    let mut entries = Vec::new();
    for (number, own) in hooks.folds.iter().enumerate() {
        let (op, wanted) = match own.fold {
            Fold::By(op) => (op, Wanted::Any),
            Fold::PlaceOf(op) => (op, Wanted::Index),
        };
        let fold = |source| reduce::fold(source, op, [own.values, own.result], wanted);
        source = source.instance(&format!("_fold{number}"), fold)?;
        entries.push(format!("{number}, {}, {}", own.term, u8::from(op == Op::Sum)));
    }
    Ok(list(source, "EACH_FOLD", entries))
}

/// An instance of the selection's blocks for each array that a GPU keeps.
fn kept_in_rows(mut source: Source, hooks: &Hooks, row_len: usize) -> Result<Source> {
    for output in hooks.kept() {
        let bits = hooks.outputs[output].1.unsigned().expect("only numbers are kept");
        let bytes = bits.wide().bytes();
        source = source.instance(&format!("_kept{output}"), |source| {
            let source = (source.values(bits)?.results("VALUE", bytes).define("PADDING", 0))
                .warps(DataType::U32)
                .tiles(row_len * bytes / 16, row_len * bytes)
                .define("KEPT", "STORED")
                .flag("PLACES", false)
                .close_up()
                .define("KEPT_FIELD", format_args!("output{output}"))
                .define("COUNT_FIELD", format_args!("count{output}"));
            Ok(with_file!(with_file!(source, "gpu_rows.cl"), "gpu_kept.cl"))
        })?;
    }
    let first = hooks.kept().next().unwrap_or(0);
    let source = source.define("FIRST_KEPT(name)", format_args!("name##_kept{first}"));
    Ok(list(source, "EACH_FURTHER_KEPT", hooks.kept().skip(1)))
}
