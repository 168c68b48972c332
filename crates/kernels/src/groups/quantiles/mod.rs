//! Quantiles as NumPy defines them. A few are selected, with a pass for every 11 bits of the values. For
//! many, one sort is faster.

use cl_actors::bytemuck::cast_slice;
use cl_actors::{Error, NdRange, Pipeline, Result};

use super::blocks::real_bits;
use super::call::{Actors, GroupedCall, Statistic};
use super::segments::sorting;
use super::shares::Shares;
use crate::blocks::with_file;
use crate::fused::{Feed, PassCall};
use crate::launcher::Parameter::{Array, Changed, Fed, Number, Numbers, Whole, Zeros};
use crate::launcher::{Launch, launcher, step};
use crate::route::{Bytes, nested, several};
use crate::sort::MOST_KEYS;

const JOB: &str = "quantiles";
const LOADS: usize = 4;

/// The most quantiles that are selected; see `select.cl`.
pub const MOST_SELECTED_QUANTILES: usize = 8;
const RECORD_BYTES: usize = 2 * 2048 * 4 + 32;
const SIEVE_BYTES: usize = 32;

/// A share keeps at most one in so many of its values; see `sieve.cl`.
const KEPT_PART: usize = 8;

/// Up to so many tiles, one work-group makes all passes.
const SHORT_TILES: usize = 8;

/// A call, and for each quantile the lower value's place in the order and the bits of the weight.
#[derive(Clone)]
struct Located {
    fed: PassCall,
    len: usize,
    positions: Vec<[u64; 2]>,
    /// The sieves and what they have kept, if the input has been through them.
    sieved: Option<[Bytes; 2]>,
}

impl Located {
    fn new(feed: &Feed, call: GroupedCall) -> Result<Self> {
        let len = feed.len(&call.fed);
        if len == 0 {
            return Err(Error::invalid("an empty array has no quantiles"));
        }
        if len > MOST_KEYS {
            return Err(Error::invalid(format!(
                "quantiles take at most {MOST_KEYS} values, not {len}"
            )));
        }
        let locate = |&fraction: &f64| {
            if !(0.0..=1.0).contains(&fraction) {
                return Err(Error::invalid(format!(
                    "a quantile lies from 0 to 1, and {fraction} does not"
                )));
            }
            let position = (len - 1) as f64 * fraction.abs();
            Ok([position as u64, real_bits(position.fract(), &feed.device)])
        };
        let positions = call.arguments.fractions.iter().map(locate).collect::<Result<_>>()?;
        Ok(Self { fed: call.fed, len, positions, sieved: None })
    }

    /// The places or the weights, as a kernel's argument.
    fn column(&self, part: usize) -> [u64; MOST_SELECTED_QUANTILES] {
        std::array::from_fn(|at| self.positions.get(at).map_or(0, |position| position[part]))
    }
}

pub(super) async fn actors(feed: &Feed) -> Result<Actors> {
    let (values, tiling, group_size) =
        (feed.types()[0], feed.tiling(LOADS), feed.tuning.group_size);
    let result = Statistic::Mean.result_for(values);
    let source = feed.source(LOADS)?.counters().ends(values, result)?.reals().order(values)?;
    let source = with_file!(
        with_file!(source.define("KEPT_PART", KEPT_PART).counting()?.group_scans(), "between.cl"),
        "select.cl"
    );
    let source = with_file!(source.draws(), "sieve.cl");
    let (program, sort, stored) = futures::try_join!(
        feed.build(source),
        sorting(feed, false, false).spawn(0..1),
        feed.stored()
    )?;
    let (name, passes) = ([JOB, "count_for_quantiles"], (8 * values.bytes()).div_ceil(11));
    let pass = |records| {
        [Fed(feed), records, Array, Array, Numbers, Numbers, Number, Number, Number, Number]
    };
    // SAFETY: every position lies among the values, and has a result, and a record for each pass. A pass
    // counts the same values as the one before it, so each wanted value has a digit. Each group of the
    // sieve has its room, and tells the same group of each pass how much of that it has written.
    let (at_once, bracket, sieve, first, later, finish, pick) = unsafe {
        (
            launcher(&program, [JOB, "select_quantiles"], [Fed(feed), Whole, Numbers, Numbers])
                .await?,
            launcher(&program, [JOB, "bracket_quantiles"], [Fed(feed), Whole, Numbers]).await?,
            launcher(
                &program,
                [JOB, "sieve_for_quantiles"],
                [Fed(feed), Changed, Whole, Number, Number],
            )
            .await?,
            launcher(&program, name, pass(Zeros)).await?,
            launcher(&program, name, pass(Changed)).await?,
            launcher(&program, [JOB, "finish_quantiles"], [Array, Numbers, Whole]).await?,
            launcher(&program, [JOB, "pick_quantiles"], [Array, Array, Whole]).await?,
        )
    };
    let each = move |located: &Located| NdRange::groups(located.positions.len(), group_size);
    let result_bytes = move |located: &Located| located.positions.len() * result.bytes();

    let own = feed.clone();
    let at_once = at_once
        * Pipeline::inline(JOB, move |located: Located| {
            let launch = Launch::fed(each(&located), &own, located.fed.clone())?;
            Ok(launch.bytes(result_bytes(&located)).bits(located.column(0)).bits(located.column(1)))
        });
    // The sieve's two launches cost about as much as a pass over so many values.
    let is_worth_sieving =
        move |len: usize| passes > 2 && (passes - 1) * len >= 48 * group_size * tiling.tile_len;
    let shares_of = move |feed: &Feed, len| {
        Shares::new(len, tiling, feed.device.info(), if is_worth_sieving(len) { 4 } else { 6 })
    };
    let [own, same] = [feed.clone(), feed.clone()];
    let to_bracket = move |located: Located| {
        let launch = Launch::fed(each(&located), &own, located.fed.clone())?;
        Ok((launch.bytes(located.positions.len() * SIEVE_BYTES).bits(located.column(0)), located))
    };
    let to_sieve = move |(sieves, located): (Bytes, Located)| {
        let (count, shares) = (located.positions.len(), shares_of(&same, located.len));
        let room = (shares.len / KEPT_PART * values.bytes() / 8 + 2) * 8;
        let launch = Launch::fed(shares.times(count), &same, located.fed.clone())?.changed(sieves);
        Ok((launch.bytes(count * shares.count * room).number(count).number(shares.len), located))
    };
    let sieved =
        step(JOB, &sieve, to_sieve, |all, located| Located {
            sieved: Some(several(all)),
            ..located
        }) * step(JOB, &bracket, to_bracket, |mut sieves, located| (sieves.remove(0), located));
    let nothing = feed.device.zeros::<u8>(0).await?.share();
    let pass = |number: usize| {
        let (feed, nothing) = (feed.clone(), nothing.clone());
        let launch = move |(records, located): (Option<Bytes>, Located)| {
            let (count, shares) = (located.positions.len(), shares_of(&feed, located.len));
            let range = shares.times(count);
            let launch = Launch::fed(range, &feed, located.fed.clone())?;
            let launch = match records {
                Some(records) => launch.changed(records),
                None => launch.bytes(count * passes * RECORD_BYTES),
            };
            let [sieves, kept] =
                located.sieved.clone().unwrap_or_else(|| [nothing.clone(), nothing.clone()]);
            let launch =
                launch.array(sieves).array(kept).bits(located.column(0)).bits(located.column(1));
            let launch = launch.number(count).number(number).number(shares.len);
            Ok((launch.number(located.sieved.is_some().into()), located))
        };
        let actor = if number == 0 { &first } else { &later };
        step(JOB, actor, launch, |mut records, located| (records.pop(), located))
    };
    let counted = (0..passes)
        .fold(Pipeline::rearrange(|located| (None, located)), |before, number| {
            pass(number) * before
        });
    let in_passes = finish
        * Pipeline::rearrange(move |(records, located): (Option<Bytes>, Located)| {
            let launch = Launch::new(each(&located)).array(records.expect("there was a pass"));
            launch.bits(located.column(1)).bytes(result_bytes(&located))
        })
        * counted
        * sieved
            .when(move |located| is_worth_sieving(located.len), &Pipeline::rearrange(|same| same));
    let sorted = nested(&sort, 1) * Pipeline::rearrange(|values| (values, ())) * stored;
    let by_sort =
        pick * Pipeline::rearrange(move |(mut sorted, positions): (Vec<Bytes>, Bytes)| {
            let count = positions.len() / size_of::<[u64; 2]>();
            let launch = Launch::new(NdRange::groups(count.div_ceil(group_size), group_size));
            launch.array(sorted.remove(0)).array(positions).bytes(count * result.bytes())
        }) * sorted.beside(&feed.device.transfer::<Vec<u8>, Bytes>())
            * Pipeline::rearrange(|located: Located| {
                (located.fed, cast_slice(&located.positions).to_vec())
            });

    let (selected, feed) = (
        at_once.when(move |located| located.len <= SHORT_TILES * tiling.tile_len, &in_passes),
        feed.clone(),
    );
    Ok(selected.when(|located| located.positions.len() <= MOST_SELECTED_QUANTILES, &by_sort)
        * Pipeline::inline(JOB, move |call| Located::new(&feed, call)))
}
