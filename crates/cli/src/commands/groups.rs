//! A statistic of each group of values, of which some may be missing.

use anyhow::Result;
use cl_actors_kernels::Statistic;
use cl_actors_service::{Error, Values, with_type};

use super::errors::name_file;
use crate::gaps::ValuesWithGaps;
use crate::machine::Machine;

/// The groups of one file's values.
pub struct Grouping<'a> {
    pub machine: &'a Machine,
    pub file: &'a str,
    pub statistic: Statistic,
    /// What an error calls the group whose key is this number, unless that is "the key" and the number.
    pub group_name: &'a (dyn Fn(i64) -> Option<String> + Sync),
}

impl Grouping<'_> {
    /// Each key once, in ascending order, and its result. As in pandas, a row without a key is left out,
    /// and a key whose values are all missing has the sum 0, the count 0, and no other result.
    pub async fn run(
        &self,
        keys: ValuesWithGaps,
        mut values: ValuesWithGaps,
    ) -> Result<(Values, ValuesWithGaps)> {
        let has_gaps = !values.gaps.is_empty();
        let all = has_gaps.then(|| keys.clone().close_gaps().0);
        values.add_gaps(&keys.gaps);
        let keys = ValuesWithGaps { values: keys.values, gaps: values.gaps.clone() };
        let [found, results] =
            self.call(self.statistic, [keys, values].map(|own| own.close_gaps().0)).await?;
        let Some(all) = all else { return Ok((found, results.into())) };

        let [all, _] = self.call(Statistic::Count, [all.clone(), all]).await?;
        let absent = with_type!(all.data_type(), K => {
            let (all, mut found) = (all.clone().into_vec::<K>()?, found.into_vec::<K>()?.into_iter().peekable());
            // Where values are missing, so are the keys that are NaN.
            Vec::from_iter((0..all.len()).filter(|&at| found.next_if_eq(&all[at]).is_none()))
        });
        let values = with_type!(results.data_type(), T => {
            let mut results = results.into_vec::<T>()?.into_iter();
            let next = |at| absent.binary_search(&at).err().and_then(|_| results.next()).unwrap_or_default();
            Vec::from_iter((0..all.len()).map(next)).into()
        });
        let is_zero = matches!(self.statistic, Statistic::Sum | Statistic::Count);
        Ok((all, ValuesWithGaps { values, gaps: if is_zero { Vec::new() } else { absent } }))
    }

    /// The worker knows only the numbers that stand for texts, times and lines.
    fn name_group(&self, error: Error) -> Error {
        let Error::Overflow(text) = &error else { return error };
        let renamed = text.split_once("the key ").and_then(|(before, rest)| {
            let (number, after) = rest.split_once(' ')?;
            Some(format!("{before}{} {after}", (self.group_name)(number.parse().ok()?)?))
        });
        renamed.map_or(error, Error::Overflow)
    }

    async fn call(&self, statistic: Statistic, [keys, values]: [Values; 2]) -> Result<[Values; 2]> {
        let client = self.machine.client_for(statistic.result_for(values.data_type())).await?;
        let request = self.machine.request("reduce_by_key").parameter("op", statistic.name());
        let answer = client.call(request.input("keys", keys).input("values", values)).await;
        let mut answer =
            answer.map_err(|error| self.name_group(error)).map_err(name_file(self.file))?;
        Ok([answer.take("keys")?.into_values(), answer.take(statistic.name())?.into_values()])
    }
}
