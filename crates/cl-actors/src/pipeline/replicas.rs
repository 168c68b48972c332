//! One handle over the same pipeline on several devices.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Next, Pipeline, Setting, spawn_blocking};
use crate::error::{Error, ErrorKind, Result, guarded};

/// A request's load is its bytes and this much for its fixed costs. An input of at most this size is
/// also cloned with no change of thread.
const SMALL: usize = 64 << 10;

struct Replicas<In, Out> {
    pipelines: Vec<Pipeline<In, Out>>,
    /// Each one's load, or why it is out of service.
    loads: Mutex<Vec<Result<usize>>>,
}

impl<In: Clone + Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// Sends each request to the replica with the least work under way; of equals, to the first.
    ///
    /// A replica whose device fails is not used again, and its requests go to another. For that, each
    /// input is cloned for as long as more than one replica is left.
    pub fn replicated(replicas: impl IntoIterator<Item = Self>) -> Result<Self> {
        let pipelines: Vec<Self> = replicas.into_iter().collect();
        let first =
            pipelines.first().ok_or_else(|| Error::invalid("there are no replicas"))?.clone();
        let setting = pipelines
            .iter()
            .fold(Setting::default(), |setting, replica| setting.with(&replica.0.setting));
        let replicas =
            Arc::new(Replicas { loads: Mutex::new(vec![Ok(0); pipelines.len()]), pipelines });
        let run = move |input, next| replicas.clone().dispatch(input, next);
        Ok(Self::new(first.name(), Arc::new(run), first.0.weigh.clone(), setting))
    }
}

impl<In: Clone + Send + 'static, Out: Send + 'static> Replicas<In, Out> {
    fn dispatch(self: Arc<Self>, input: In, next: Next<Out>) {
        let bytes = guarded(|| Ok((self.pipelines[0].0.weigh)(&input))).unwrap_or(0);
        let (index, has_others) = match self.choose(bytes + SMALL) {
            Ok(chosen) => chosen,
            Err(error) => return next.answer(Err(error)),
        };
        let send = move || {
            let spare = has_others.then(|| guarded(|| Ok(input.clone())).ok()).flatten();
            let replica = self.pipelines[index].clone();
            let branch = Next::new(next.request().clone(), move |result: Result<Out>, request| {
                drop(request);
                let failure =
                    result.as_ref().err().filter(|error| error.kind() == ErrorKind::Device);
                self.release(index, bytes + SMALL, failure);
                match spare.filter(|_| failure.is_some()) {
                    Some(input) => self.dispatch(input, next),
                    None => next.answer(result),
                }
            });
            replica.run(input, branch);
        };
        if bytes > SMALL && has_others { spawn_blocking(send) } else { send() }
    }

    /// The least loaded replica, and whether it is not the last.
    fn choose(&self, load: usize) -> Result<(usize, bool)> {
        let mut loads = self.loads.lock();
        let has_others = loads.iter().flatten().count() > 1;
        let index = (0..loads.len())
            .min_by_key(|&index| *loads[index].as_ref().unwrap_or(&usize::MAX))
            .unwrap_or(0);
        *loads[index].as_mut().map_err(|error| error.clone())? += load;
        Ok((index, has_others))
    }

    fn release(&self, index: usize, load: usize, failure: Option<&Error>) {
        match (&mut self.loads.lock()[index], failure) {
            (state @ Ok(_), Some(error)) => {
                tracing::error!(replica = index, %error, "a replica has failed");
                *state = Err(error.clone());
            }
            (Ok(total), None) => *total -= load,
            (Err(_), _) => {}
        }
    }
}
