//! What actors cost: the same kernels through a pipeline and by hand, one call at a time.

use anyhow::{Result, ensure};
use cl_actors::{MemRef, Memory, Message, NdRange, Pipeline, Program, SharedMemRef};
use cl_actors_kernels::Scan;
use cl_actors_kernels::Tuning;
use opencl3::memory::ClMem;
use rand::RngExt;

use crate::by_hand::{ByHand, NO_BUFFER, extent, kernel};
use crate::harness::{Bench, one_at_a_time, random, size};
use crate::scan::Scanned;

const SOURCE: &str = include_str!("actors.cl");

pub async fn run(bench: &Bench) -> Result<()> {
    let hand = ByHand::new(&bench.device)?;
    three_phases(bench, &hand, 23).await?;
    three_phases(
        bench,
        &hand,
        if bench.on_gpu() && bench.has_room(1 << 30, "actors") { 1 << 28 } else { 1 << 24 },
    )
    .await?;
    further_stage(bench, &hand).await?;
    matrix_product(bench, &hand, if bench.on_gpu() { 1000 } else { 250 }).await
}

/// Short input goes from host to host; long input stays on the device. By hand, the overflow status
/// is not even read.
async fn three_phases(bench: &Bench, hand: &ByHand, len: usize) -> Result<()> {
    let scan = Scan::<u32>::exclusive();
    let tuning = Tuning::best(bench.device.info());
    let (group, tiles) = (tuning.group_size, len.div_ceil(tuning.tile_len::<u32, u32>()));
    let values = u32::random(len);
    let mut sums = vec![0; len];

    let program = hand.program(scan.program(&bench.device).await?.source())?;
    let (mut input, output) = (hand.buffer(&values)?, hand.buffer(&sums)?);
    let (bases, status) = (hand.buffer(&vec![0u64; tiles])?, hand.buffer(&[0u32; 4])?);
    let (carry, whole) = (hand.buffer(&[0u64])?, extent::<u32>(len));
    let launches = [
        (kernel!(&program, "sum_tiles", input.get(), NO_BUFFER, whole, bases.get()), tiles),
        (
            kernel!(&program, "scan_sums", bases.get(), tiles as u64, NO_BUFFER, 0u64, carry.get()),
            1,
        ),
        (
            kernel!(
                &program,
                "scan_tiles",
                input.get(),
                NO_BUFFER,
                whole,
                bases.get(),
                output.get(),
                0u32,
                1u32,
                status.get(),
                1u32
            ),
            tiles,
        ),
    ];
    let launch_all = || {
        // SAFETY: these are the ranges and sizes that the actors use.
        launches.iter().try_for_each(|(kernel, groups)| unsafe {
            hand.launch(kernel, &[groups * group], &[group])
        })
    };

    let (ours, peer, answer, place) = if len < 1 << 10 {
        let (phase1, phase2, phase3) = scan.phases(&bench.device).await?;
        let scanner: Pipeline<Vec<u32>, Vec<u32>> = phase3 * phase2 * phase1;
        let by_hand = || {
            // SAFETY: the read below waits for the queue.
            unsafe { hand.start_write(&mut input, &values)? };
            launch_all()?;
            hand.read(&output, &mut sums)
        };
        let (ours, peer) =
            one_at_a_time(500, || values.clone(), |values| scanner.send(values), by_hand).await?;
        (ours, peer, scanner.send(values.clone()).await?, "host to host")
    } else {
        let (phase1, phase2, phase3) = scan.phases(&bench.device).await?;
        let scanner: Pipeline<SharedMemRef<u32>, MemRef<u32>> = phase3 * phase2 * phase1;
        let on_device = bench.device.upload(values.clone()).await?.share();
        let by_hand = || launch_all().and_then(|()| Ok(hand.queue.finish()?));
        let (ours, peer) =
            one_at_a_time(10, || on_device.clone(), |values| finished(&scanner, values), by_hand)
                .await?;
        hand.read(&output, &mut sums)?;
        (ours, peer, scanner.send(on_device).await?.read().await?, "on the device")
    };
    ensure!(u32::is_scan(&values, &answer) && answer == sums, "the scan of {len} is wrong");
    bench.row("actors", &format!("three-phase {}, {place}", size(len)), ours, "by-hand", peer)
}

async fn finished<In: Send + 'static, T: cl_actors::Element>(
    pipeline: &Pipeline<In, MemRef<T>>,
    input: In,
) -> cl_actors::Result<MemRef<T>> {
    let result = pipeline.send(input).await?;
    result.ready().await?;
    Ok(result)
}

/// The time of 33 stages less that of one, over 32.
async fn further_stage(bench: &Bench, hand: &ByHand) -> Result<()> {
    const FURTHER: u32 = 32;
    let declared = bench
        .device
        .build(SOURCE)
        .await?
        .kernel::<MemRef<u32>>("increment")
        .in_out::<MemRef<u32>>();
    // SAFETY: a work-item touches only its own element.
    let stage = unsafe { declared.range(|counts| NdRange::new(counts.len())).spawn() }.await?;
    let mut counts = hand.buffer(&[0u32; 32])?;
    let increment = kernel!(&hand.program(SOURCE)?, "increment", counts.get());

    let mut seconds = Vec::new();
    for stages in [1, 1 + FURTHER] {
        let chain = (1..stages).fold(stage.clone(), |chain, _| &stage * chain);
        let chain = bench.device.transfer::<MemRef<u32>, Vec<u32>>()
            * chain
            * bench.device.transfer::<Vec<u32>, MemRef<u32>>();
        let mut answer = [0; 32];
        let by_hand = || {
            // SAFETY: the zeros are constant, and there is a work-item an element.
            unsafe {
                hand.start_write(&mut counts, &[0; 32])?;
                (0..stages).try_for_each(|_| hand.launch(&increment, &[32], &[]))?;
            }
            hand.read(&counts, &mut answer)
        };
        seconds.push(one_at_a_time(200, || vec![0; 32], |zeros| chain.send(zeros), by_hand).await?);
        ensure!(
            answer == [stages; 32] && chain.send(vec![0; 32]).await? == answer,
            "the chain is wrong"
        );
    }
    let each = |short: f64, long: f64| (long - short) / f64::from(FURTHER);
    bench.row(
        "actors",
        "a further stage",
        each(seconds[0].0, seconds[1].0),
        "by-hand",
        each(seconds[0].1, seconds[1].1),
    )
}

async fn product_actor<In, Out>(program: &Program, order: usize) -> Result<Pipeline<(In, In), Out>>
where
    In: Memory<Element = f32> + Message,
    Out: Memory<Element = f32>,
{
    let declared = program
        .kernel::<(In, In)>("matrix_product")
        .input()
        .input()
        .whole_output::<Out>(move |_| order * order);
    // SAFETY: the caller below sends matrices of this order, and each work-item writes one element.
    Ok(unsafe { declared.range(move |_| NdRange::new([order, order])).spawn() }.await?)
}

async fn matrix_product(bench: &Bench, hand: &ByHand, order: usize) -> Result<()> {
    let [a, b] = [(); 2].map(|()| random(order * order, |generator| generator.random::<f32>()));
    let mut product = vec![0.0; order * order];
    let (mut left, mut right, output) =
        (hand.buffer(&a)?, hand.buffer(&b)?, hand.buffer(&product)?);
    let multiply =
        kernel!(&hand.program(SOURCE)?, "matrix_product", left.get(), right.get(), output.get());
    // SAFETY: the buffers hold matrices of this order.
    let launch = || unsafe { hand.launch(&multiply, &[order, order], &[]) };
    let program = bench.device.build(SOURCE).await?;

    let actor = product_actor::<Vec<f32>, Vec<f32>>(&program, order).await?;
    let by_hand = || {
        // SAFETY: the read below waits for the queue.
        unsafe {
            hand.start_write(&mut left, &a)?;
            hand.start_write(&mut right, &b)?;
        }
        launch()?;
        hand.read(&output, &mut product)
    };
    let (ours, peer) =
        one_at_a_time(10, || (a.clone(), b.clone()), |pair| actor.send(pair), by_hand).await?;
    let corner: f32 = (0..order).map(|k| a[k] * b[k * order]).sum();
    ensure!(
        (product[0] / corner - 1.0).abs() < 1e-4
            && actor.send((a.clone(), b.clone())).await? == product,
        "the product is wrong"
    );
    bench.row("actors", &format!("matrix product {order}, host to host"), ours, "by-hand", peer)?;

    let actor = product_actor::<SharedMemRef<f32>, MemRef<f32>>(&program, order).await?;
    let pair = (bench.device.upload(a).await?.share(), bench.device.upload(b).await?.share());
    let by_hand = || launch().and_then(|()| Ok(hand.queue.finish()?));
    let (ours, peer) =
        one_at_a_time(10, || pair.clone(), |pair| finished(&actor, pair), by_hand).await?;
    ensure!(actor.send(pair).await?.read().await? == product, "the product is wrong");
    bench.row("actors", &format!("matrix product {order}, on the device"), ours, "by-hand", peer)
}
