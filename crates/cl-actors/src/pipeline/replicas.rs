//! One handle over the same pipeline on several devices.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Next, Parcel, Pipeline, Setting, Stage, pack, peek, spawn_blocking};
use crate::error::{Error, ErrorKind, Result, guarded};

/// A request's load is its bytes and this much for its fixed costs. An input of at most this size is
/// also cloned with no change of thread.
const SMALL: usize = 64 << 10;

struct Replicas {
    pipelines: Vec<Stage>,
    copy: fn(&dyn Any) -> Parcel,
    /// Each one's load; `None` once it is out of service.
    loads: Mutex<Vec<Option<usize>>>,
}

impl<In: Clone + Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// Sends each request to the replica with the least work under way; of equals, to the first.
    ///
    /// A request that meets a failed device, or one that is out of memory, goes to another. If that
    /// serves it, the failed one is not used again. For this, each input is cloned for as long as
    /// another replica is left to try. Replicas with [state](crate::State) serve one request at a time.
    pub fn replicated(replicas: impl IntoIterator<Item = Self>) -> Result<Self> {
        let stages = replicas.into_iter().map(|replica| replica.stage).collect();
        replicated(stages, |input| pack(peek::<In>(input).clone())).map(Self::new)
    }
}

fn replicated(pipelines: Vec<Stage>, copy: fn(&dyn Any) -> Parcel) -> Result<Stage> {
    let first = pipelines.first().ok_or_else(|| Error::invalid("there are no replicas"))?.clone();
    let setting = pipelines
        .iter()
        .fold(Setting::default(), |setting, replica| setting.with(replica.setting()));
    let loads = Mutex::new(vec![Some(0); pipelines.len()]);
    let replicas = Arc::new(Replicas { pipelines, copy, loads });
    Ok(first.wrapped(first.name(), setting, move |input, next| {
        replicas.clone().dispatch(input, Vec::new(), next)
    }))
}

impl Replicas {
    /// `tried` are the replicas that this request has failed on, and how.
    fn dispatch(self: Arc<Self>, input: Parcel, mut tried: Vec<(usize, ErrorKind)>, next: Next) {
        let bytes = self.pipelines[0].weight_of(&*input).unwrap_or(0);
        let (index, has_others) = self.choose(bytes + SMALL, &tried);
        let send = move || {
            let spare = has_others.then(|| guarded(|| Ok((self.copy)(&*input))).ok()).flatten();
            let replica = self.pipelines[index].clone();
            let branch =
                Next::new(next.request().clone(), move |result: Result<Parcel>, request| {
                    drop(request);
                    self.release(index, bytes + SMALL, if result.is_ok() { &tried } else { &[] });
                    match (spare, result.as_ref().map_err(Error::kind)) {
                        (Some(input), Err(kind @ (ErrorKind::Device | ErrorKind::OutOfMemory))) => {
                            tried.push((index, kind));
                            self.dispatch(input, tried, next);
                        }
                        _ => next.answer(result),
                    }
                });
            replica.run(input, branch);
        };
        if bytes > SMALL && has_others { spawn_blocking(send) } else { send() }
    }

    /// The least loaded replica that is in service and untried, and whether there are more such.
    fn choose(&self, load: usize, tried: &[(usize, ErrorKind)]) -> (usize, bool) {
        let mut loads = self.loads.lock();
        let is_open = |index: &usize| {
            loads[*index].is_some() && tried.iter().all(|(failed, _)| failed != index)
        };
        let open: Vec<usize> = (0..loads.len()).filter(is_open).collect();
        // The last untried one can go out of service in the meantime. The first then gives an error.
        let index = open.iter().copied().min_by_key(|&index| loads[index]).unwrap_or(0);
        loads[index] = loads[index].map(|total| total + load);
        (index, open.len() > 1)
    }

    /// `outdone` lists the replicas that failed this request before another replica served it.
    fn release(&self, index: usize, load: usize, outdone: &[(usize, ErrorKind)]) {
        let mut loads = self.loads.lock();
        let Some(total) = &mut loads[index] else { return };
        *total -= load;
        for (failed, _) in outdone.iter().filter(|(_, kind)| *kind == ErrorKind::Device) {
            if loads[*failed].take().is_some() {
                tracing::error!(replica = failed, "a replica's device has failed");
            }
        }
    }
}
